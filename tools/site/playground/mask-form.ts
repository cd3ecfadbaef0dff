// The form that chooses a family and its lengths.
import { byId, element } from '../client/dom.js';
import { FAMILIES, type Recipe, recipeOf } from './families.js';
import { FieldError } from './fields.js';
import { drawElements } from './pictures.js';

// The inputs last, so that what a visitor typed for a family is still there on coming back to it.
const choices = Object.entries(FAMILIES).map(([value, family]) => {
  const radio = element('input', { type: 'radio', name: 'family', value, checked: value === 'causalDocument' });
  const thumbnail = element('canvas', {});
  byId('families').append(element('label', {}, radio, thumbnail, family.name));
  const inputs = Object.entries(family.fields).map(([title, value]) => {
    const name = title.toLowerCase().replace(/\W+/g, '-');
    const input = element('input', { type: 'text', name, title, value, spellcheck: false });
    input.setAttribute('aria-describedby', 'problem reading');
    return input;
  });
  return { family, radio, thumbnail, inputs };
});

function chosen(): (typeof choices)[number] {
  return choices.find(({ radio }) => radio.checked) ?? choices[0];
}

/** Shows the fields of the chosen family. */
export function showFields(): void {
  const { family, inputs } = chosen();
  byId('about').textContent = family.about;
  byId('fields').replaceChildren(...inputs.map((input) => element('label', {}, input.title, input)));
}

/** Draws each family, with the lengths that it starts with. */
export function drawThumbnails(): void {
  for (const { family, thumbnail } of choices) drawElements(thumbnail, recipeOf(family).mask);
}

/** The mask that the form describes. If there is none, the form says why. */
export function readMask(): Recipe | undefined {
  const { family, inputs } = chosen();
  const mark = (readings: string[], error?: FieldError): undefined => {
    for (const input of inputs) input.ariaInvalid = String(input.title === error?.field);
    byId('problem').textContent = error ? `${error.field}: ${error.message}` : '';
    byId('reading').textContent = readings.join(' ');
  };
  try {
    const recipe = recipeOf(family, Object.fromEntries(inputs.map(({ title, value }) => [title, value])));
    mark(recipe.readings);
    return recipe;
  } catch (error) {
    if (error instanceof FieldError) return mark([], error);
    throw error;
  }
}
