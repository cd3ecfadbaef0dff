/** Stands in for `dawn.ts` outside Node, so that a browser bundle never sees the `webgpu` package. */
export async function loadGpu(): Promise<GPU | string> {
  return 'navigator.gpu is missing. Use a browser with WebGPU, on a page served over https or from localhost.';
}

/** A page cannot ask for a garbage collection. */
export async function collectGarbage(): Promise<void> {}
