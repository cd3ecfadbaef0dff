import { testPart } from './parts.js';

await testPart('other operators');
