// The engine's random numbers: a hash of a key and a position, so that a point's key repeats it.

/** What a point's further streams of random numbers are for. */
export const Purpose = { STICKY: 0, NOISE: 1, FLICKER: 2 };

/**
 * Return entry `number` of the SplitMix64 stream that starts at `key`.
 * @param {bigint} key
 * @param {number} number
 */
export function mix(key, number) {
  let z = BigInt.asUintN(64, key + BigInt(number + 1) * 0x9e3779b97f4a7c15n);
  z = BigInt.asUintN(64, (z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n);
  z = BigInt.asUintN(64, (z ^ (z >> 27n)) * 0x94d049bb133111ebn);
  return z ^ (z >> 31n);
}

/**
 * Return a number from 0 up to 1.
 * @param {bigint} key
 * @param {number} number
 */
export function uniform(key, number) {
  return Number(mix(key, number) >> 40n) / 2 ** 24;
}

/**
 * Return the start of one side's stream for one frame of a point.
 * @param {bigint} pointKey
 * @param {number} purpose
 * @param {number} side
 * @param {number} age
 */
export function frameKey(pointKey, purpose, side, age) {
  return mix(pointKey, (2 * purpose + side + 1) * 2 ** 32 + age);
}

/**
 * Return standard normal numbers, of which each hash picks four from a table.
 * @param {bigint} key
 * @param {number} count
 * @param {ArrayLike<number>} table
 */
export function normals(key, count, table) {
  let bits = 0n;
  return Float32Array.from({ length: count }, (_, number) => {
    bits = number % 4 ? bits >> 16n : mix(key, number);
    return table[Number(bits & 8191n)];
  });
}

/** Return the key of a stream that nobody has played yet. */
export function freshKey() {
  return crypto.getRandomValues(new BigUint64Array(1))[0];
}
