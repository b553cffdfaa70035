# RUN: %pytest %s
"""Stateless random ops, against a plain Philox."""

import numpy as np
import pytest
from tftest import Const, expect, reject

MASK = 2**32 - 1
KEY, COUNTER = 0x299F31D0A4093822, 2**64 - 2


def philox(key, counter):
    x = [(counter >> shift) & MASK for shift in (0, 32, 64, 96)]
    low, high = key & MASK, key >> 32
    for _ in range(10):
        a, b = x[0] * 0xD2511F53, x[2] * 0xCD9E8D57
        x = [(b >> 32) ^ x[1] ^ low, b & MASK, (a >> 32) ^ x[3] ^ high, a & MASK]
        low, high = (low + 0x9E3779B9) & MASK, (high + 0xBB67AE85) & MASK
    return x


def words(first=0):
    """The counter carries into its upper half on the way."""
    return np.uint64([philox(KEY, COUNTER + first + step) for step in range(12)]).ravel()


def normals(bits):
    u, v = (bits.reshape(-1, 2) % 2**23 / 2**23).T
    radius = np.sqrt(-2 * np.log(u))
    return np.float32([np.sin(2 * np.pi * v) * radius, np.cos(2 * np.pi * v) * radius]).T.ravel()


def operands(*others, algorithm=3):
    return [Const([3, 7]), np.uint64([KEY]), np.uint64([COUNTER, 0]), Const(algorithm), *others]


def first(values):
    return values[:21].reshape(3, 7)


def test_seeds_are_scrambled():
    mix = philox(0x02461E293EC8F720, (7 << 64) + 2**64 - 3)
    expected = [np.uint64([mix[0] | mix[1] << 32]), np.uint64([0, mix[2] | mix[3] << 32])]
    expect("StatelessRandomGetKeyCounter", [np.int32([-3, 7])], expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_uniform(dtype):
    bits = words()[::2] * 2**32 + words()[1::2] if dtype == np.float64 else words()
    scale = 2 ** np.finfo(dtype).nmant
    expect("StatelessRandomUniformV2", operands(), dtype(first(bits % scale / scale)), tolerance=0)


def test_integers():
    bounds = np.int32(-5), np.int32(1000)
    expect("StatelessRandomUniformIntV2", operands(*bounds), np.int32(first(words() % 1005)) - 5)
    expect(
        "StatelessRandomUniformFullIntV2", operands(), first(words()[1::2] * 2**32 + words()[::2])
    )
    assert "needs minval < maxval" in reject(
        "StatelessRandomUniformIntV2", operands(*bounds[::-1]), [np.int32]
    )


def test_normal():
    expect("StatelessRandomNormalV2", operands(), first(normals(words())))
    groups = [normals(words(256 * group)) for group in range(6)]
    expected = np.concatenate([group[np.abs(group) < 2][:4] for group in groups])
    expect("StatelessTruncatedNormalV2", operands(), first(expected))


def test_threefry_is_rejected():
    assert "only Philox" in reject("StatelessRandomUniformV2", operands(algorithm=2), [np.float32])
