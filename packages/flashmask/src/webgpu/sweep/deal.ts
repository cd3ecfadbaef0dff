/** The row and the place in it of the piece that a thread takes in a turn, where a row has `count`. */
export function dealt(threads: number, count: number, turn: number | string): [row: string, place: string] {
  // The first form shows the compiler that turns are a constant apart.
  if (threads % count === 0) return [`(thread / ${count}u + ${turn} * ${threads / count}u)`, `thread % ${count}u`];
  return [`(thread + ${turn} * ${threads}u) / ${count}u`, `(thread + ${turn} * ${threads}u) % ${count}u`];
}
