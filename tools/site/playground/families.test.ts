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
  ['full', '8 192', 'masks.full(8192)'],
  ['full', '4.096', 'masks.full(4096)'],
  ['full', '1.5 K', 'masks.full(1536)'],
  ['document', '1 024', '([1024])'],
  ['document', '1\u202f024 512', '([1024, 512])'],
  ['document', '1,000', '([1000])'],
  ['document', '1,024,2,048', '([1024, 2048])'],
  ['document', '512,512', '([512, 512])'],
  ['document', '8,64,128 1.5k', '([8, 64, 128, 1536])'],
  ['qkSparse', '100-200,300-400', '[[100, 200], [300, 400]]'],
  ['qkSparse', '1,500-2,500', '[[1500, 2500]]'],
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
  ['document', '30, 2,100', 'This has two meanings. Write “30, 2, 100” or “30, 2100”.'],
  ['document', '1 500', 'This has two meanings. Write “1, 500” or “1500”.'],
  ['sharedQuestion', '9+20,300+5', 'Write “9 + 20, 300 + 5” or “9 + 20300 + 5”.'],
  ['full', '1.1k', '“1.1k” is not a whole number from 1 to 131,072.'],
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

test('each reading that is shown or suggested reads as itself', () => {
  const text = fc.string({ unit: fc.constantFrom('1', '20', '024', '500', ',', ' ', '+', '-', '.'), maxLength: 7 });
  const names = fc.constantFrom('full', 'document', 'sharedQuestion', 'qkSparse');
  const property = fc.property(names, text, (name, typed) => {
    let said = '';
    try {
      said = withText(name, typed).readings.join();
    } catch ({ message }) {
      if (message.includes('two meanings')) said = message;
    }
    return [...said.matchAll(/“(.*?)”/g)].every(([, reading]) => withText(name, reading).readings.length === 0);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
