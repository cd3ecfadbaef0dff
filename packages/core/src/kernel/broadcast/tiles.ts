export const TUNE = {
  threads: 128,
  vectors: 2,
  pack: 'bits',
  wideFrom: 2 ** 15,
  sumVectors: 2,
  fanIn: 16,
  rowTeam: 128,
  columnTeam: 16,
};
