import { join } from 'node:path';
import ts from 'typescript';
import { root } from './workspace.js';

/** The options of the root's tsconfig.json, under which a package's name leads to its sources. */
export function sourceOptions(): ts.CompilerOptions {
  const path = join(root, 'tsconfig.json');
  return ts.parseJsonConfigFileContent(ts.readConfigFile(path, ts.sys.readFile).config, ts.sys, root, {}, path).options;
}
