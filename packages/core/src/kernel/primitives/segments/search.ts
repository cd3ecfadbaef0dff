import { wgsl } from '../../wgsl.js';

/** Declares `countBelow(value, least, most)`: how many words of a rising array are below `value`, within those bounds. */
export function countBelow(array: string): string {
  return wgsl`
    fn countBelow(value: u32, least: u32, most: u32) -> u32 {
      var low = least;
      var high = most;
      while (low < high) {
        let middle = (low + high) / 2u;
        if (${array}[middle] < value) { low = middle + 1u; } else { high = middle; }
      }
      return low;
    }`;
}
