"""Seeded random choices, for the differential tests."""

import os

import numpy as np

FIRST_SEED = int(os.environ.get("PDEV_SEED", "0"))


class Random:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def shape(self, least_rank=1):
        return self.ints(self.int(least_rank, 4), 1, 6)

    def array(self, *shape, dtype=np.float32):
        values = self.rng.normal(0.3, 1, shape)
        return np.asarray(values if np.dtype(dtype).kind == "f" else values * 30).astype(dtype)

    def indices(self, limit, *shape):
        return np.asarray(self.rng.integers(limit, size=shape), self.pick(np.int32, np.int64))
