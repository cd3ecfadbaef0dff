// The families of masks: the fields of each, and the arguments that they give to its builder.
import { type Mask, masks } from '@wgops/mask';
import { Fields } from './fields.js';

/** A mask, and the expression that makes it. */
export interface Recipe {
  readonly mask: Mask;
  readonly code: string;
}

/** A family of masks, as the form shows it. */
export interface Family {
  readonly name: string;
  readonly about: string;
  /** Each field's label, and the text that it starts with. */
  readonly fields: Readonly<Record<string, string>>;
  make(fields: Fields): Recipe;
}

type Builders = typeof masks;

/** The arguments are numbers, in arrays and plain objects. */
function call<Name extends keyof Builders>(name: Name, ...args: Parameters<Builders[Name]>): Recipe {
  const listed = JSON.stringify(args).slice(1, -1).replaceAll('"', '');
  const code = `masks.${name}(${listed.replace(/[,:{]/g, '$& ').replaceAll('}', ' }')})`;
  return { mask: Reflect.apply(masks[name], undefined, args), code };
}

const Tokens = '4096';
const DOCUMENTS = '600, 2100, 400, 996';
const SAMPLES = 'Question + answers, of each sample';
const PREFIXED = 'Prefix + rest, of each document';

/** By the name of each one's builder. */
export const FAMILIES: Readonly<Record<string, Family>> = {
  full: {
    name: 'Full',
    about: 'Every token sees every token, so there is nothing to skip.',
    fields: { Tokens },
    make: (fields) => call('full', fields.integer('Tokens')),
  },
  causal: {
    name: 'Causal',
    about: 'A token sees itself and all earlier ones.',
    fields: { Tokens },
    make: (fields) => call('causal', fields.integer('Tokens')),
  },
  slidingWindow: {
    name: 'Sliding window',
    about: 'A token sees a window that ends with itself.',
    fields: { Tokens, Window: '768' },
    make: (fields) => call('slidingWindow', fields.integer('Tokens'), fields.integer('Window')),
  },
  causalDocument: {
    name: 'Causal documents',
    about: 'A token sees itself and the earlier tokens of its own document.',
    fields: { 'Document lengths': DOCUMENTS },
    make: (fields) => call('causalDocument', fields.lengths('Document lengths')),
  },
  document: {
    name: 'Documents',
    about: 'A token sees all of its own document.',
    fields: { 'Document lengths': DOCUMENTS },
    make: (fields) => call('document', fields.lengths('Document lengths')),
  },
  sharedQuestion: {
    name: 'Shared question',
    about: 'Each answer sees its question and itself, causally, but no other answer.',
    fields: { [SAMPLES]: '900 + 600 + 500 + 700, 500 + 400 + 496' },
    make(fields: Fields): Recipe {
      const samples = fields.sums(SAMPLES, 'question + answer + answer');
      return call(
        'sharedQuestion',
        samples.map(([question, ...answers]) => ({ question, answers })),
      );
    },
  },
  globalWindow: {
    name: 'Global + window',
    about: 'A token sees a window to each side. The first few tokens see, and are seen by, all.',
    fields: { Tokens, 'Global tokens': '256', Left: '512', Right: '512' },
    make(fields: Fields): Recipe {
      const length = fields.integer('Tokens');
      const [global, left, right] = ['Global tokens', 'Left', 'Right'].map((field) => fields.integer(field, 0));
      return call('globalWindow', length, { global, left, right });
    },
  },
  causalBlockwise: {
    name: 'Causal blockwise',
    about: 'Each block is causal and sees only itself, but the last sees them all.',
    fields: { 'Block lengths': '1100, 900, 1300, 796' },
    make: (fields) => call('causalBlockwise', fields.lengths('Block lengths')),
  },
  prefixLmCausal: {
    name: 'Prefix LM',
    about: 'Every token sees the prefix, and the rest causally.',
    fields: { Tokens, Prefix: '1800' },
    make(fields: Fields): Recipe {
      const length = fields.integer('Tokens');
      return call('prefixLmCausal', length, fields.integer('Prefix', 0, length));
    },
  },
  prefixLmDocument: {
    name: 'Prefix LM documents',
    about: 'A token sees the prefix of its own document, and the rest of it causally.',
    fields: { [PREFIXED]: '900 + 1400, 700 + 1096' },
    make(fields: Fields): Recipe {
      const documents = fields.sums(PREFIXED, 'prefix + rest', 2);
      return call(
        'prefixLmDocument',
        documents.map(([prefix, rest]) => ({ length: prefix + rest, prefix })),
      );
    },
  },
  qkSparse: {
    name: 'QK-sparse',
    about: 'Causal, except that tokens within one span do not see each other.',
    fields: { Tokens, 'Dropped spans': '700-1700, 2400-3600' },
    make(fields: Fields): Recipe {
      const length = fields.integer('Tokens');
      return call('qkSparse', length, fields.spans('Dropped spans', length));
    },
  },
  eviction: {
    name: 'Eviction',
    about: 'Causal, with a cache that drops each key after a number of tokens of its own.',
    fields: { Tokens, 'Shortest stay': '600', 'Longest stay': '2200' },
    make(fields: Fields): Recipe {
      const [length, shortest] = [fields.integer('Tokens'), fields.integer('Shortest stay')];
      const choices = fields.integer('Longest stay', shortest) - shortest + 1;
      // Squares modulo the number of choices scatter the stays, by a formula short enough to show.
      const mask = masks.eviction(Array.from({ length }, (_, key) => key + shortest + ((97 * key * key) % choices)));
      const rows = `Array.from({ length: ${length} }, (_, key) => key + ${shortest} + ((97 * key * key) % ${choices}))`;
      return { mask, code: `masks.eviction(${rows})` };
    },
  },
  windowedDocument: {
    name: 'Windowed documents',
    about: 'A token sees a window of its own document that ends with itself.',
    fields: { 'Document lengths': DOCUMENTS, Window: '512' },
    make: (fields) => call('windowedDocument', fields.lengths('Document lengths'), fields.integer('Window')),
  },
  chunkedDocument: {
    name: 'Chunked documents',
    about: 'Each document is cut into chunks, and a token sees its own chunk causally.',
    fields: { 'Document lengths': DOCUMENTS, 'Tokens in a chunk': '768' },
    make: (fields) => call('chunkedDocument', fields.lengths('Document lengths'), fields.integer('Tokens in a chunk')),
  },
  bidirectionalSpans: {
    name: 'Text with images',
    about: 'Causal, except that the tokens of an image all see one another.',
    fields: { Tokens, Images: '500-1524, 2300-3324' },
    make(fields: Fields): Recipe {
      const length = fields.integer('Tokens');
      return call('bidirectionalSpans', [length], fields.spans('Images', length));
    },
  },
};

/** A family's mask, from the text of its fields, and how that text was read. */
export function recipeOf(family: Family, texts: Family['fields'] = family.fields): Recipe & { readings: string[] } {
  const fields = new Fields(texts);
  return { ...family.make(fields), readings: fields.readings };
}
