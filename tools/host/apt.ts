import { capture, findPrograms, inCi, say } from './process.js';

/** The command that runs apt-get as root, if we may. A developer's sudo is not ours to use, but a CI runner's is. */
function aptCommand(): string[] | undefined {
  const [apt] = findPrograms(['apt-get']);
  if (apt === undefined) return undefined;
  if (process.getuid?.() === 0) return [apt];
  return inCi && capture('sudo', ['-n', 'true']).ok ? ['sudo', '-n', apt] : undefined;
}

/** Installs a Debian package if this process may, and returns whether it did. */
export function aptInstall(name: string): boolean {
  const command = aptCommand();
  if (command === undefined) return false;
  const [program, ...prefix] = command;
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };

  say(`installing ${name} with apt-get`);
  // One unreachable source fails the update and may not matter to this package, so only the install is judged.
  capture(program, [...prefix, 'update'], { env });
  const options = ['--yes', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=120'];
  const { ok, output } = capture(program, [...prefix, 'install', ...options, name], { env });
  if (!ok) say(`apt-get could not install ${name}:\n${output}`);
  return ok;
}
