import { pollGently } from './gentle-polling.js';

pollGently(0.5);
