import { masks } from '@wgops/mask';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FAMILIES, recipeOf } from './families.js';
import { FieldError } from './fields.js';

/** The recipe, with the family's last field replaced. */
function withText(name, text) {
  const { fields } = FAMILIES[name];
  return recipeOf(FAMILIES[name], { ...fields, [Object.keys(fields).at(-1)]: text });
}

test.each(Object.keys(FAMILIES))('the code shown for %s makes the mask that is drawn', (name) => {
  const { mask, code } = recipeOf(FAMILIES[name]);
  expect(code).toMatch(RegExp(`^masks\\.${name}\\(`));
  expect(mask.keyLength).toBe(4096);
  expect(JSON.stringify(new Function('masks', `return ${code}`)(masks))).toBe(JSON.stringify(mask));
});

test.each([
  ['full', ' 8,192 ', 'masks.full(8192)'],
  ['full', '128K', 'masks.full(131072)'],
  ['document', '[3, 1k;5 7,2100,]', 'masks.document([3, 1024, 5, 7, 2100])'],
  ['sharedQuestion', '5+1 + 2 9+3', '([{ question: 5, answers: [1, 2] }, { question: 9, answers: [3] }])'],
  ['prefixLmDocument', '2 + 3', '([{ length: 5, prefix: 2 }])'],
  ['qkSparse', '0 - 4, 4–9', '(4096, [[0, 4], [4, 9]])'],
])('%s reads "%s"', (name, text, code) => {
  expect(withText(name, text).code).toContain(code);
});

test.each([
  ['full', '', 'Type a number.'],
  ['full', '1.5', '“1.5” is not a whole number from 1 to 131,072.'],
  ['full', '129K', '“129K” is not a whole number from 1 to 131,072.'],
  ['prefixLmCausal', '5000', '“5000” is not a whole number from 0 to 4,096.'],
  ['document', ' , ', 'Type at least one.'],
  ['document', '5, -3', '“-3” is not a whole number from 1 to 131,072.'],
  ['document', '30, 2,100', '“2,100” may be one number or two. Write 2100 or 2, 100.'],
  ['document', '100K, 100K', 'These make 204,800 tokens. The page draws from 1 to 131,072.'],
  ['prefixLmDocument', '1 + 2 + 3', '“1+2+3” is not of the form prefix + rest.'],
  ['qkSparse', '9-4', 'The span 9-4 ends before it starts.'],
  ['qkSparse', '1-9, 5-20', 'The span 5-20 overlaps an earlier one, or is out of order.'],
  ['qkSparse', '1-5000', 'The span 1-5000 goes past the 4,096 tokens.'],
])('%s refuses "%s"', (name, text, message) => {
  expect(() => withText(name, text)).toThrow(message);
});

test('any text gives a mask that can be drawn, or a message about its field', () => {
  const text = fc.string({ unit: fc.constantFrom(...'00119k,,+- <'), maxLength: 7 });
  const property = fc.property(fc.constantFrom(...Object.keys(FAMILIES)), text, (name, typed) => {
    try {
      return withText(name, typed).mask.keyLength > 0;
    } catch (error) {
      return error instanceof FieldError;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
