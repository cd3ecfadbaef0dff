// `npm run api`: rewrites the reports in api/.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { apiReports, reportPath } from './report.js';
import { Surface } from './surface.js';

for (const [each, text] of apiReports(new Surface())) {
  mkdirSync(dirname(reportPath(each)), { recursive: true });
  writeFileSync(reportPath(each), text);
}
