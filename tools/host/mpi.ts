import { existsSync, realpathSync } from 'node:fs';
import { machine } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { aptInstall } from './apt.js';
import { condaPrefix } from './conda.js';
import { capture, findPrograms, say, type Variables } from './process.js';
import { SetupError } from './setup-error.js';

/** What to tell a user who has no MPICH. */
export const MPI_REMEDY: string =
  'Install MPICH (on Debian, `sudo apt-get install mpich`) or micromamba, or set WGOPS_MPIEXEC and WGOPS_MPI_LIBRARY.';

/** What to tell a user whose MPICH, like Debian's, has only an ABI of its own. */
export const STANDARD_ABI_REMEDY: string =
  "This MPICH has no libmpi_abi: install micromamba and leave WGOPS_MPIEXEC unset, to use conda-forge's.";

/** Where MPICH's library lies under its prefix. Debian renames it, to let Open MPI be installed beside it. */
const LIBRARIES: readonly string[] = [
  `lib/${machine()}-linux-gnu/libmpich.so.12`,
  'lib/libmpi.so.12',
  'lib/libmpi.12.dylib',
];

/** The first of these launchers that is MPICH's and has its library beside it. */
function findMpich(launchers: readonly string[]): Variables | undefined {
  for (const launcher of findPrograms(launchers)) {
    const prefix = dirname(dirname(realpathSync(launcher)));
    const library = LIBRARIES.map((path) => join(prefix, path)).find(existsSync);
    if (library !== undefined && capture(launcher, ['--version']).stdout.includes('HYDRA')) {
      return { WGOPS_MPIEXEC: launcher, WGOPS_MPI_LIBRARY: library };
    }
  }
  return undefined;
}

function chosenMpi(): Variables | undefined {
  const { WGOPS_MPIEXEC, WGOPS_MPI_LIBRARY } = process.env;
  // The library's variable alone is how an application picks its MPI, and says nothing about the launcher.
  if (!WGOPS_MPIEXEC) return undefined;
  const [launcher] = findPrograms([WGOPS_MPIEXEC]);
  if (launcher === undefined) throw new SetupError(`WGOPS_MPIEXEC is ${WGOPS_MPIEXEC}, which is not a program.`);
  if (!WGOPS_MPI_LIBRARY || !existsSync(WGOPS_MPI_LIBRARY)) {
    throw new SetupError("WGOPS_MPIEXEC is set, so WGOPS_MPI_LIBRARY must be the path of that MPI's library.");
  }
  return { WGOPS_MPIEXEC: launcher, WGOPS_MPI_LIBRARY: resolve(WGOPS_MPI_LIBRARY) };
}

function systemMpich(): Variables | undefined {
  return findMpich(['mpiexec.hydra', 'mpiexec']);
}

function condaMpich(): Variables | undefined {
  // conda-forge also has empty "external" builds, which stand for a cluster's own MPICH.
  const prefix = condaPrefix('mpich', ['mpich=*=h*']);
  return prefix === undefined ? undefined : findMpich([join(prefix, 'bin/mpiexec')]);
}

/** The same MPI's library with the standard ABI, if it was built with one. */
export function standardAbiLibrary({ WGOPS_MPI_LIBRARY }: Variables): string | undefined {
  return ['libmpi_abi.so.1', 'libmpi_abi.so', 'libmpi_abi.dylib']
    .map((name) => join(dirname(WGOPS_MPI_LIBRARY), name))
    .find(existsSync);
}

/** An MPICH that can test both ABIs is worth an install, even where there is one that can test only its own. */
function bestMpich(): Variables | undefined {
  const system = systemMpich();
  return system && standardAbiLibrary(system) ? system : (condaMpich() ?? system);
}

/** The path of Open MPI's launcher: WGOPS_OPEN_MPIEXEC, else conda-forge's, installed on first use. */
function ensureOpenMpi(): Variables {
  const prefix = process.env.WGOPS_OPEN_MPIEXEC ? undefined : condaPrefix('openmpi', ['openmpi=5.*=h*']);
  if (prefix !== undefined) return { WGOPS_OPEN_MPIEXEC: join(prefix, 'bin/mpiexec') };
  if (!process.env.WGOPS_OPEN_MPIEXEC)
    say('Open MPI will not be tested. Install micromamba, or set WGOPS_OPEN_MPIEXEC.');
  return {};
}

/** The variables that name MPICH's launcher and library, and Open MPI's launcher. It installs what it lacks and can get. */
export function ensureMpi(): Variables | undefined {
  const mpich = chosenMpi() ?? bestMpich() ?? (aptInstall('mpich') ? systemMpich() : undefined);
  return mpich && { ...mpich, ...ensureOpenMpi() };
}
