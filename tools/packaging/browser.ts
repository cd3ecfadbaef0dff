import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { build } from 'esbuild';
import { type Browser, chromium } from 'playwright-core';
import { CHROMIUM_REMEDY, findChromium } from '../host/chromium.js';

const WITH_WEBGPU: readonly string[] = ['--enable-unsafe-webgpu', '--use-webgpu-adapter=swiftshader'];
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

async function bundle(entry: string): Promise<string> {
  // Without tsconfig.json's paths, the packages' names lead to their built files, as they do for a user.
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    format: 'esm',
    write: false,
    tsconfigRaw: {},
  });
  return outputFiles[0].text;
}

/** Starts headless Chromium, which can reach only the loopback address. Without `webgpu`, a page gets no adapter. */
export function launchChromium({ webgpu = true }: { webgpu?: boolean } = {}): Promise<Browser> {
  const executablePath = findChromium();
  if (executablePath === undefined) throw new Error(`There is no browser to test in. ${CHROMIUM_REMEDY}`);
  // The driver that was set up for Node comes with system libraries that must not replace Chromium's.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(VK_|LD_LIBRARY_PATH$)/.test(name)));
  return chromium.launch({ executablePath, args: [...FLAGS, ...(webgpu ? WITH_WEBGPU : WITHOUT_WEBGPU)], env });
}

/** Bundles a module, loads it in headless Chromium on SwiftShader, and returns what its `run` export resolves to. */
export async function runInBrowser(entry: string): Promise<unknown> {
  const script = await bundle(entry);
  // WebGPU is offered only to a secure context, which a page from the loopback address is.
  const server = createServer(({ url }, response) => {
    const [type, body] = url === '/page.js' ? ['text/javascript', script] : ['text/html', '<!doctype html>'];
    response.writeHead(200, { 'content-type': type }).end(body);
  });
  const browser = await launchChromium();
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const page = await browser.newPage();
    await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
    return await page.evaluate("import('/page.js').then((page) => page.run())");
  } finally {
    await browser.close();
    server.close();
  }
}
