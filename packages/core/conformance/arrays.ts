export * from '../../../tools/conformance/arrays.js';
