export { type Translation, translate } from './translate/index.js';
