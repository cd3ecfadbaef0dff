// What the CUDA package's tests need in place of a GPU.
import { aptInstall } from './apt.js';
import { condaPrefix } from './conda.js';
import { findPrograms } from './process.js';
import { SetupError } from './setup-error.js';

/** What to tell a user who has no C++ compiler. */
export const COMPILER_REMEDY: string = 'Install g++ 11 or later, or clang++, or set CXX to the path of one.';

/** What to tell a user who has no NVRTC. */
export const NVRTC_REMEDY: string = 'Install micromamba, or set WGOPS_NVRTC to the prefix of CUDA 12 or 13.';

/** The path of a C++ compiler: CXX, else the machine's, else conda-forge's or Debian's, installed on first use. */
export function ensureCompiler(): string | undefined {
  const chosen = process.env.CXX;
  const [program] = findPrograms(chosen ? [chosen] : ['c++', 'g++', 'clang++']);
  if (program !== undefined) return program;
  if (chosen) throw new SetupError(`CXX is ${chosen}, which is not a program.`);
  // A later one would link to a newer libstdc++ than Node has loaded.
  const prefix = condaPrefix('gxx', ['gxx=12']);
  return findPrograms(prefix ? [`${prefix}/bin/g++`] : aptInstall('g++') ? ['g++'] : [])[0];
}

/** The prefix of NVRTC and nvdisasm: WGOPS_NVRTC, else conda-forge's, installed on first use. NVIDIA makes none for macOS. */
export function ensureNvrtc(): string | undefined {
  return (
    process.env.WGOPS_NVRTC ||
    (process.platform === 'darwin' ? undefined : condaPrefix('cuda', ['cuda-nvrtc=13.0', 'cuda-nvdisasm=13.0']))
  );
}
