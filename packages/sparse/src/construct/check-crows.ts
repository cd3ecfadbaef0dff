// Each batch item's `crows` must rise from 0, and the items' counts must add up to the number of entries.
import type { Context, Shape } from '@wgops/core';
import { prefixSum, scratch, wgsl } from '@wgops/core/kernel';
import { defineIndexMap, type IndexError } from '../pattern/index-map.js';
import type { Indices } from '../pattern/pattern.js';
import { refuse } from './index-data.js';

function badOffset(at: number, value: number, rowsPerItem: number, entries: number): IndexError {
  const expected = at % (rowsPerItem + 1) === 0 ? '0' : `from crows[${at - 1}] to ${entries}, the number of entries`;
  return { code: 'INVALID_ARGUMENT', detail: `crows[${at}] must be ${expected}, got ${value}` };
}

function badTotal(total: number, entries: number): IndexError {
  const got = total > entries ? 'more' : total;
  return { code: 'INVALID_ARGUMENT', detail: `crows must count ${entries} entries in all, as cols has, got ${got}` };
}

function isValidOffset(crows: ArrayLike<number>, at: number, rowsPerItem: number, entries: number): boolean {
  return at % (rowsPerItem + 1) === 0 ? crows[at] === 0 : crows[at] >= crows[at - 1] && crows[at] <= entries;
}

/** Throws unless `crows` is valid. Gives the offsets of all the items' rows, as if they were one matrix. */
export function checkCrowsOnHost(operator: string, crows: Int32Array, rowsPerItem: number, entries: number): number[] {
  const starts = [0];
  for (const [at, value] of crows.entries()) {
    if (!isValidOffset(crows, at, rowsPerItem, entries)) refuse(operator, badOffset(at, value, rowsPerItem, entries));
    if (at % (rowsPerItem + 1) > 0) starts.push(starts[starts.length - 1] + value - crows[at - 1]);
  }
  if (starts.at(-1) !== entries) refuse(operator, badTotal(starts[starts.length - 1], entries));
  return starts;
}

const copyChecked = /* @__PURE__ */ defineIndexMap('checkCrows', {
  inputs: ['crows'],
  uniforms: ['rowsPerItem', 'entries'],
  wgsl: /* @__PURE__ */ wgsl`
    let value = load_crows(index);
    var isValid = value == 0;
    if (index % (params.rowsPerItem + 1u) > 0u) { isValid = value >= load_crows(index - 1u) && value <= i32(params.entries); }
    if (!isValid) { raiseFault(index, u32(value)); }
    return clamp(value, 0, i32(params.entries));`,
  cpu(index, { crows }, { rowsPerItem, entries }, raise) {
    if (!isValidOffset(crows, index, rowsPerItem, entries)) raise(index, crows[index]);
    return Math.min(Math.max(crows[index], 0), entries);
  },
  fault: (at, value, { rowsPerItem, entries }) => badOffset(at, value, rowsPerItem, entries),
});

const countItems = /* @__PURE__ */ defineIndexMap('countItems', {
  inputs: ['crows'],
  uniforms: ['rowsPerItem'],
  wgsl: 'return load_crows(index * (params.rowsPerItem + 1u) + params.rowsPerItem);',
  cpu: (item, { crows }, { rowsPerItem }) => crows[item * (rowsPerItem + 1) + rowsPerItem],
});

/** Every batch item's end is checked, since the last one's running sum may have wrapped around. */
const joinItems = /* @__PURE__ */ defineIndexMap('joinItems', {
  inputs: ['crows', 'ends'],
  uniforms: ['rowsPerItem', 'items', 'entries'],
  wgsl: /* @__PURE__ */ wgsl`
    if (index == 0u) { return 0; }
    let item = (index - 1u) / params.rowsPerItem;
    let end = u32(load_ends(item));
    if (end > params.entries || (item + 1u == params.items && end < params.entries)) { raiseFault(min(end, params.entries + 1u), 0u); }
    let start = i32(end) - load_crows((item + 1u) * (params.rowsPerItem + 1u) - 1u) + load_crows(index + item);
    return clamp(start, 0, i32(params.entries));`,
  cpu(index, { crows, ends }, { rowsPerItem, items, entries }, raise) {
    if (index === 0) return 0;
    const item = Math.floor((index - 1) / rowsPerItem);
    const end = ends[item] >>> 0;
    if (end > entries || (item + 1 === items && end < entries)) raise(end, 0);
    return Math.min(Math.max(end - crows[(item + 1) * (rowsPerItem + 1) - 1] + crows[index + item], 0), entries);
  },
  fault: (total, _, { entries }) => badTotal(total, entries),
});

/** For kernels: writes to `starts` what `checkCrowsOnHost` gives, or raises a fault. They lie within the entries even so. */
export function joinCrows(context: Context, given: Indices, shape: Shape, entries: number, starts: Indices): void {
  const [items, rowsPerItem] = [shape.length === 3 ? shape[0] : 1, shape[shape.length - 2]];
  const crows = copyChecked(context, { crows: given }, { rowsPerItem, entries }, given.size);
  const ends = scratch(context, [items], 'i32');
  prefixSum(context, countItems(context, { crows }, { rowsPerItem }, items), ends);
  joinItems(context, { crows, ends }, { rowsPerItem, items, entries }, starts);
}
