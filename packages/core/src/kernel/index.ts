export { argumentError, checkInteger, checkOptions, describeValue } from '../errors.js';
