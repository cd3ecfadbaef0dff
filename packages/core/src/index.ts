export { type ErrorCode, WgopsError } from './errors.js';
