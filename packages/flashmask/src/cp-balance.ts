/**
 * All of `@wgops/cp-balance`, so that attention over ranks needs one package.
 * @module
 */
export * from '@wgops/cp-balance';
