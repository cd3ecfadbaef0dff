import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { toolScript } from '../workspace.js';
import { ensureChromium } from './chromium.js';
import { condaPrefix } from './conda.js';
import { capture, inCi, say, type Variables } from './process.js';
import { SetupError } from './setup-error.js';

/** What the probe found. */
export interface Adapter {
  name: string;
  subgroupMatrices: boolean;
}

/** An adapter, and the variables under which a process gets it. */
export interface Driver {
  adapter: Adapter;
  variables: Variables;
}

/** Sets up one driver, and returns its variables if it could. */
export type DriverSource = () => Variables | undefined;

const LAVAPIPE_REMEDY = 'install micromamba, mamba or conda, so that this command can fetch lavapipe from conda-forge';

const NO_ADAPTER = `there is no usable WebGPU adapter. Do one of these and run the command again:
  - install your GPU's driver (on Linux, its Vulkan driver and the loader, Debian's libvulkan1);
  - on Linux, ${LAVAPIPE_REMEDY}; it runs every kernel variant;
  - on Linux, install Chromium (\`sudo apt-get install chromium\`); its SwiftShader runs the portable variants.`;

function vulkanVariables(libraries: string, manifest: string): Variables {
  return {
    LD_LIBRARY_PATH: [libraries, process.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter),
    VK_DRIVER_FILES: manifest,
    // The same setting, as loaders before 1.3.207 spell it.
    VK_ICD_FILENAMES: manifest,
  };
}

/** conda-forge's build, because Dawn rejects the older lavapipe of Debian 12. */
function lavapipe(): Variables | undefined {
  const prefix = condaPrefix('lavapipe', ['mesa-lavapipe>=26.2', 'libvulkan-loader']);
  if (prefix === undefined) return undefined;
  const manifests = join(prefix, 'share/vulkan/icd.d');
  const manifest = readdirSync(manifests).find((file) => file.startsWith('lvp_icd'));
  return manifest === undefined ? undefined : vulkanVariables(join(prefix, 'lib'), join(manifests, manifest));
}

/** The variables that select the driver in Chromium's package, which it installs if it may. */
export function swiftShader(): Variables | undefined {
  const chromium = ensureChromium();
  if (chromium === undefined) return undefined;
  // The driver lies beside the real binary, and distributions put only a launcher script on PATH.
  const folders = [dirname(realpathSync(chromium)), '/usr/lib/chromium', '/usr/lib64/chromium-browser'];
  const manifest = folders.map((folder) => join(folder, 'vk_swiftshader_icd.json')).find(existsSync);
  return manifest === undefined ? undefined : vulkanVariables(dirname(manifest), manifest);
}

function probeAdapter(variables: Variables): Adapter | undefined {
  const probe = fileURLToPath(new URL('adapter-probe.ts', import.meta.url));
  const env = { ...process.env, ...variables };
  const { ok, stdout } = capture(process.execPath, [toolScript('tsx'), probe], { env, timeout: 60_000 });
  // Drivers print to standard output too.
  const report = stdout.split('\n').find((line) => line.startsWith('{"name"'));
  return ok && report ? JSON.parse(report) : undefined;
}

/** The first driver that works and is good enough, else the first that works. Later sources are not set up. */
export function chooseDriver(
  sources: readonly DriverSource[],
  probe: (variables: Variables) => Adapter | undefined,
  goodEnough: (adapter: Adapter) => boolean,
): Driver | undefined {
  let fallback: Driver | undefined;
  for (const source of sources) {
    const variables = source();
    const adapter = variables && probe(variables);
    if (!adapter) continue;
    if (goodEnough(adapter)) return { adapter, variables };
    fallback ??= { adapter, variables };
  }
  return fallback;
}

/**
 * The variables that give a process a WebGPU adapter: the machine's own, else a software driver's. CI must run every
 * kernel variant, so there an adapter without subgroup matrices is the last resort.
 */
export function ensureDriver(): Variables {
  const own: DriverSource = () => ({});
  const sources = process.platform === 'linux' ? [own, lavapipe, swiftShader] : [own];
  const driver = chooseDriver(sources, probeAdapter, (adapter) => adapter.subgroupMatrices || !inCi);
  if (driver === undefined) throw new SetupError(NO_ADAPTER);

  say(`WebGPU adapter: ${driver.adapter.name}`);
  if (!driver.adapter.subgroupMatrices) {
    const remedy = inCi ? ` CI needs them: ${LAVAPIPE_REMEDY}.` : '';
    say(`this adapter has no subgroup matrices, so the matrix variants cannot run.${remedy}`);
  }
  return driver.variables;
}
