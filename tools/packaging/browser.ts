import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Browser, chromium } from 'playwright-core';
import { CHROMIUM_REMEDY, findChromium } from '../host/chromium.js';

const WITH_WEBGPU: readonly string[] = [
  '--enable-unsafe-webgpu',
  '--use-webgpu-adapter=swiftshader',
  // Dawn then zeroes workgroup memory in a loop. SwiftShader's own way is a store for each word, which doubles the
  // time that it takes to compile our shaders.
  '--disable-dawn-features=use_vulkan_zero_initialize_workgroup_memory_extension',
];
const WITHOUT_WEBGPU: readonly string[] = ['--disable-gpu'];

const FLAGS: readonly string[] = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  '--no-first-run',
  '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

/** Starts headless Chromium, which can reach only the loopback address. Without `webgpu`, a page gets no adapter. */
export function launchChromium({ webgpu = true }: { webgpu?: boolean } = {}): Promise<Browser> {
  const executablePath = findChromium();
  if (executablePath === undefined) throw new Error(`There is no browser to test in. ${CHROMIUM_REMEDY}`);
  // The driver that was set up for Node comes with system libraries that must not replace Chromium's.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(VK_|LD_LIBRARY_PATH$)/.test(name)));
  return chromium.launch({ executablePath, args: [...FLAGS, ...(webgpu ? WITH_WEBGPU : WITHOUT_WEBGPU)], env });
}

/** A page in a Chromium of its own, which has loaded one module. */
export interface ModulePage {
  /** Calls one of the module's exports. It also rejects if the page has met an uncaught error since the last call. */
  call<T>(name: string, ...args: unknown[]): Promise<T>;
  close(): Promise<void>;
}

/** Opens a bundled ES module on WebGPU. */
export async function openModule(script: string): Promise<ModulePage> {
  const browser = await launchChromium();
  // WebGPU is offered only to a secure context, which a page from the loopback address is.
  const server = createServer(({ url }, response) => {
    const [type, body] = url === '/page.js' ? ['text/javascript', script] : ['text/html', '<!doctype html>'];
    response.writeHead(200, { 'content-type': `${type}; charset=utf-8` }).end(body);
  });
  const close = (): Promise<void> => browser.close().finally(() => server.close());
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const page = await browser.newPage();
    const uncaught: Error[] = [];
    page.on('pageerror', (error) => uncaught.push(error));
    await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
    return {
      close,
      async call<T>(name: string, ...args: unknown[]): Promise<T> {
        // As text, because the test runner rewrites an `import()` in a function.
        const call = `import('/page.js').then((page) => page[${JSON.stringify(name)}](...${JSON.stringify(args)}))`;
        const result = await page.evaluate<T>(call);
        if (uncaught.length > 0) throw uncaught.splice(0)[0];
        return result;
      },
    };
  } catch (error) {
    await close();
    throw error;
  }
}
