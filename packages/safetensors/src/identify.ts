// What is found in place of a checkpoint's file, by its first bytes.

const PICKLE = 'a pickle, as torch.save writes: convert it in Python, with safetensors.torch.save_file';

const SIGNATURES: readonly (readonly [RegExp, string])[] = [
  [/^version https:\/\/git-lfs/, 'a Git LFS pointer: fetch the file itself with `git lfs pull`'],
  [/^(\xef\xbb\xbf)?\s*</, 'an HTML or XML page: the download failed, or needs a login'],
  [/^PK.*data\.pkl/s, `a ZIP archive of ${PICKLE}`],
  [/^PK/, 'a ZIP archive, such as an .npz file'],
  // biome-ignore lint/suspicious/noControlCharactersInRegex: the protocol's number
  [/^\x80[\x02-\x05]/, PICKLE],
  // biome-ignore lint/suspicious/noControlCharactersInRegex: gzip's magic number
  [/^\x1f\x8b/, 'compressed with gzip: unpack it'],
  [/^GGUF/, 'a GGUF file'],
  [/^\x93NUMPY/, 'a NumPy .npy file'],
];

/** How much of a file `identify` looks at. */
export const SIGNATURE_BYTES = 256;

/** What a file that starts with these bytes is, in words that follow "it is". */
export function identify(start: Uint8Array): string | undefined {
  const text = String.fromCharCode(...start.subarray(0, SIGNATURE_BYTES));
  const known = SIGNATURES.find(([signature]) => signature.test(text));
  if (known) return known[1];
  return /^[\s -~]{8}/.test(text) ? `text that starts ${JSON.stringify(text.slice(0, 60))}` : undefined;
}
