import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder, writeFiles } from '@wgops/testing/vitest';
import { afterEach, expect, test, vi } from 'vitest';
import { condaPrefix } from './conda.js';
import { ensureMpi, standardAbiLibrary } from './mpi.js';

vi.mock('./conda.js', () => ({ condaPrefix: vi.fn() }));
vi.mock('./apt.js', () => ({ aptInstall: () => false }));
afterEach(() => vi.unstubAllEnvs());

const folder = temporaryFolder();
for (const name of ['old', 'new', 'conda']) {
  writeFiles(join(folder, name), {
    'bin/mpiexec': '#!/bin/sh\necho HYDRA\n',
    'lib/libmpi.so.12': '',
    ...(name !== 'old' && { 'lib/libmpi_abi.so.1': '' }),
  });
  chmodSync(join(folder, name, 'bin/mpiexec'), 0o755);
}

test.each([
  { system: 'new', conda: true, chosen: 'new' },
  { system: 'old', conda: true, chosen: 'conda' },
  { system: 'old', conda: false, chosen: 'old' },
  { system: 'absent', conda: true, chosen: 'conda' },
])('an MPICH with both ABIs is preferred: %j', ({ system, conda, chosen }) => {
  vi.stubEnv('WGOPS_MPIEXEC', '');
  vi.stubEnv('PATH', join(folder, system, 'bin'));
  condaPrefix.mockReturnValue(conda ? join(folder, 'conda') : undefined);
  const mpi = ensureMpi();
  expect(mpi.WGOPS_MPIEXEC).toBe(join(folder, chosen, 'bin/mpiexec'));
  expect(standardAbiLibrary(mpi) !== undefined).toBe(chosen !== 'old');
});
