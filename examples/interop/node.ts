// Gives Node what a page has, and what TensorFlow.js and jax-js look for: `navigator.gpu` and WebGPU's globals.
// Import it before either of them.
import { create, globals } from 'webgpu';

// `createContext()` prefers `navigator.gpu` to a Dawn of its own, so it finds matrix units only with these toggles.
const gpu = create(['enable-dawn-features=allow_unsafe_apis,vulkan_enable_f16_on_nvidia']);

Object.assign(globalThis, globals);
globalThis.navigator ??= { userAgent: 'Node.js' } as Navigator;
Object.assign(navigator, { gpu });

// The `einsum` of jax-js uses two iterator helpers, which came with Node 22.
const iteratorPrototype = Object.getPrototypeOf(Object.getPrototypeOf([].values()));
for (const name of ['map', 'filter'] as const) {
  if (name in iteratorPrototype) continue;
  function helper(this: Iterable<unknown>, callback: (item: unknown) => unknown): Iterator<unknown> {
    return [...this][name](callback).values();
  }
  Object.defineProperty(iteratorPrototype, name, { value: helper, writable: true, configurable: true });
}
