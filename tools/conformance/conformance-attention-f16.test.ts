import { testPart } from './parts.js';

await testPart('attention in f16');
