import { aptInstall } from './apt.js';
import { findPrograms } from './process.js';
import { SetupError } from './setup-error.js';

const USUAL_PROGRAMS: readonly string[] = [
  'chromium',
  'chromium-browser',
  'google-chrome',
  'google-chrome-stable',
  '/Applications/Chromium.app/Contents/MacOS/Chromium',
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
];

/** What to tell a user who has no Chromium. */
export const CHROMIUM_REMEDY: string =
  'Install Chromium (on Debian, `sudo apt-get install chromium`), or set WGOPS_CHROMIUM to the path of Chromium or Chrome.';

/** The path of an installed Chromium or Chrome. WGOPS_CHROMIUM overrides the search. */
export function findChromium(): string | undefined {
  const chosen = process.env.WGOPS_CHROMIUM;
  return findPrograms(chosen ? [chosen] : USUAL_PROGRAMS)[0];
}

/** Like {@link findChromium}, but installs Debian's package if there is none and this process may. */
export function ensureChromium(): string | undefined {
  const chosen = process.env.WGOPS_CHROMIUM;
  const found = findChromium();
  if (found !== undefined) return found;
  if (chosen) throw new SetupError(`WGOPS_CHROMIUM is ${chosen}, which is not a program.`);
  return aptInstall('chromium') ? findChromium() : undefined;
}
