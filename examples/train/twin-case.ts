// The run that the tests compare with PyTorch's. After a change here, or to the model, run make-fixture.ts.
import { type Config, SIZES } from './config.js';

export const CONFIG: Config = { ...SIZES.tiny, steps: 20, seed: 7 };

/** They are about as short as a window, so that the masks differ from step to step. */
export const DOCUMENTS = [
  'A stitch in time saves nine.',
  'Many hands make light work.',
  'Too many cooks spoil the broth.',
  'Look before you leap.',
  'Haste makes waste.',
  'Still waters run deep.',
  'Festina lente.',
  'Übung macht den Meister.',
  'No.',
  'The early bird catches the worm, but the second mouse gets the cheese.',
].map((text) => new TextEncoder().encode(text));
