"""Random numbers as a hash of a key and a position, so that no generator is saved or shared."""

import functools

import numpy as np

from ..utils.machine.jit import kernel, subkernel

f32, u64 = np.float32, np.uint64
# What a point's further streams are for. Each side has its own of each.
STICKY, NOISE, FLICKER, TRANSFORM, POLICY, TEACHER = range(6)
VARIANT_STREAMS = {"serve": 6, "frame": 7, "inputs": 8, "shapes": 9}


@subkernel
def mix(key: np.uint64, number: int) -> np.uint64:
    """Return entry `number` of the SplitMix64 stream that starts at `key`."""
    z = key + (u64(number) + u64(1)) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@subkernel
def uniform(key: np.uint64, number: int) -> np.float32:
    return f32(mix(key, number) >> u64(40)) * f32(2.0**-24)


@kernel
def keys_of(key: np.uint64, numbers: np.ndarray) -> np.ndarray:
    out = np.empty(len(numbers), u64)
    for i in range(len(numbers)):
        out[i] = mix(key, numbers[i])
    return out


@kernel
def uniforms(keys: np.ndarray, number: int) -> np.ndarray:
    out = np.empty(len(keys), f32)
    for i in range(len(keys)):
        out[i] = uniform(keys[i], number)
    return out


@subkernel
def frame_key(point_key: np.uint64, purpose: int, side: int, age: int) -> np.uint64:
    """Return the start of a stream for one frame of a point, far from `frame_uniform`'s."""
    return mix(point_key, (2 * purpose + side + 1 << 32) + age)


@kernel
def frame_uniforms(
    keys: np.ndarray, ages: np.ndarray, purpose: int, side: int, count: int
) -> np.ndarray:
    """Return uniform numbers, float32 [n, count], for points with these keys and ages."""
    out = np.empty((len(keys), count), f32)
    for i in range(len(keys)):
        key = frame_key(keys[i], purpose, side, ages[i])
        for number in range(count):
            out[i, number] = uniform(key, number)
    return out


@functools.cache
def normal_table() -> np.ndarray:
    """Return evenly spaced quantiles of the standard normal, of which 13 random bits pick one."""
    from scipy.special import ndtri

    return ndtri((np.arange(2**13) + 0.5) / 2**13).astype(f32)


@kernel
def frame_normals(
    keys: np.ndarray, ages: np.ndarray, purpose: int, side: int, count: int, table: np.ndarray
) -> np.ndarray:
    out = np.empty((len(keys), count), f32)
    for i in range(len(keys)):
        key, bits = frame_key(keys[i], purpose, side, ages[i]), u64(0)
        for number in range(count):
            bits = bits >> u64(16) if number % 4 else mix(key, number)
            out[i, number] = table[bits & u64(2**13 - 1)]
    return out
