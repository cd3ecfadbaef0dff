// What the published declarations need of the platform, whatever the `lib` of the program that imports them.
/// <reference lib="esnext.disposable" preserve="true" />

// These merge with the full types where a program has them: the DOM's since TypeScript 6, or `@webgpu/types`. Those two
// conflict, so importing the second here would force `skipLibCheck` on every user.
declare global {
  interface GPUDevice {
    destroy(): undefined;
  }
  interface GPUBuffer {
    destroy(): undefined;
  }
}

export {};
