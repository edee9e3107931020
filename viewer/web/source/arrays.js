// Unpacking the page's numbers, which arrays.py has packed.

/** @import { Numbers } from "./types.js" */

const ARRAY_TYPES = { int32: Int32Array, float32: Float32Array, float64: Float64Array };

/**
 * @param {{ index: [keyof typeof ARRAY_TYPES, number][], data: string }} packed
 * @returns {Promise<Numbers[]>}
 */
export async function unpackArrays({ index, data }) {
  const compressed = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = await new Response(stream).arrayBuffer();
  let end = 0;
  return index.map(([type, length]) => {
    end += length;
    const array = new ARRAY_TYPES[type](bytes.slice(end - length, end));
    if (type === "int32") {
      for (let i = 1; i < array.length; i++) array[i] += array[i - 1];
    }
    return array;
  });
}
