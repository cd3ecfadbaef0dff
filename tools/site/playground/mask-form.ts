// The form that chooses a family and its lengths.
import { byId, element } from '../client/dom.js';
import { FAMILIES, type Family, type Recipe, recipeOf } from './families.js';
import { FieldError } from './fields.js';
import { drawElements } from './pictures.js';

const FIRST_FAMILY = 'causalDocument';

interface Choice {
  readonly family: Family;
  readonly radio: HTMLInputElement;
  readonly thumbnail: HTMLCanvasElement;
  /** They last, so that what a visitor typed for a family is still there on coming back to it. */
  readonly inputs: readonly HTMLInputElement[];
}

/** Reads a mask from the page. */
export class MaskForm {
  private readonly choices: readonly Choice[];

  /** `onChange` is called after each edit. */
  constructor(onChange: () => void) {
    this.choices = Object.entries(FAMILIES).map(([value, family]) => ({
      family,
      radio: element('input', { type: 'radio', name: 'family', value, checked: value === FIRST_FAMILY }),
      thumbnail: element('canvas', {}),
      inputs: Object.entries(family.fields).map(([name, value]) =>
        element('input', { type: 'text', name, value, autocomplete: 'off', spellcheck: false }),
      ),
    }));
    for (const { family, radio, thumbnail, inputs } of this.choices) {
      byId('families').append(element('label', {}, radio, thumbnail, family.name));
      radio.addEventListener('change', () => this.showFields());
      for (const input of inputs) input.setAttribute('aria-describedby', 'problem');
    }
    byId('families').addEventListener('change', onChange);
    byId('fields').addEventListener('input', onChange);
    this.showFields();
  }

  /** Draws each family, with the lengths that it starts with. */
  drawThumbnails(): void {
    for (const { family, thumbnail } of this.choices) drawElements(thumbnail, recipeOf(family).mask);
  }

  /** The mask that the form describes. If there is none, the form says why. */
  read(): Recipe | undefined {
    const { family, inputs } = this.chosen;
    const mark = (error?: FieldError): undefined => {
      for (const input of inputs) input.ariaInvalid = String(input.name === error?.field);
      byId('problem').textContent = error ? `${error.field}: ${error.message}` : '';
    };
    try {
      const recipe = recipeOf(family, Object.fromEntries(inputs.map(({ name, value }) => [name, value])));
      mark();
      return recipe;
    } catch (error) {
      if (error instanceof FieldError) return mark(error);
      throw error;
    }
  }

  private get chosen(): Choice {
    return this.choices.find(({ radio }) => radio.checked) as Choice;
  }

  private showFields(): void {
    const { family, inputs } = this.chosen;
    byId('about').textContent = family.about;
    byId('fields').replaceChildren(...inputs.map((input) => element('label', {}, input.name, input)));
  }
}
