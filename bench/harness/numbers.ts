export const K = 2 ** 10;
export const M = 2 ** 20;

export const range = (length: number): number[] => Array.from({ length }, (_, at) => at);
export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
export const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];
export const tokenCount = (tokens: number): string =>
  tokens < K ? `${tokens}` : tokens < M ? `${tokens / K}K` : `${tokens / M}M`;
