import { gatherTable, type RowTable, rowTable } from './sum-rows.js';

/** Consecutive rows. */
export interface Span {
  readonly start: number;
  length: number;
}

/** One end of a route: a tensor's number of rows, and those that go to, or come from, each rank. */
export interface Side {
  readonly rows: number;
  readonly byRank: readonly (readonly number[])[];
}

function spansOf(rows: readonly number[]): Span[] {
  const spans: Span[] = [];
  for (const [at, row] of rows.entries()) {
    if (row === rows[at - 1] + 1) spans[spans.length - 1].length++;
    else spans.push({ start: row, length: 1 });
  }
  return spans;
}

/**
 * One rank's part in a linear map between tensors that are spread over ranks. The nth row that rank `a` sends to rank
 * `b` is added to the nth row that `b` lists for `a`, in the order of the senders' ranks.
 */
export class Route {
  /** Gathers the rows that leave this rank, each once however many ranks want it. */
  readonly packTable: RowTable;
  /** Gathers the messages, end to end. */
  readonly messageTable: RowTable;
  /** For each rank, where its message is among the packed rows. */
  readonly outgoing: readonly (readonly Span[])[];
  /** The number of rows in the message to each rank, and in the one from it. */
  readonly sent: readonly number[];
  readonly incoming: readonly number[];
  /** Makes the output from the rows that stay and the messages, laid end to end. */
  readonly unpackTable: RowTable;
  private opposite: Route | undefined;

  /** @param keptRows The rows of the tensor that this rank's own terms are in, if that is not the input. */
  constructor(
    private readonly rank: number,
    readonly input: Side,
    readonly output: Side,
    keptRows: number = input.rows,
  ) {
    // What a rank sends to itself stays on the device.
    const remote = ({ byRank }: Side): Side['byRank'] => byRank.with(rank, []);
    const places = new Int32Array(input.rows).fill(-1);
    const packed: number[] = [];
    const placeOf = (row: number): number => {
      if (places[row] < 0) places[row] = packed.push(row) - 1;
      return places[row];
    };
    this.outgoing = remote(input).map((rows) => spansOf(rows.map(placeOf)));
    this.packTable = gatherTable(packed);
    this.messageTable = gatherTable(remote(input).flat());
    this.sent = remote(input).map((rows) => rows.length);
    this.incoming = remote(output).map((rows) => rows.length);
    this.unpackTable = rowTable(output.rows, (add) => {
      let received = keptRows;
      for (const [peer, rows] of output.byRank.entries()) {
        for (const [at, row] of rows.entries()) add(row, peer === rank ? input.byRank[rank][at] : received++);
      }
    });
  }

  /** The transposed map, which is this one's gradient. */
  get reversed(): Route {
    this.opposite ??= new Route(this.rank, this.output, this.input);
    this.opposite.opposite = this;
    return this.opposite;
  }
}
