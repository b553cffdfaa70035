import os

import numpy as np
import pytest

# TensorFlow decides this by the CPU as it loads, and without it lacks some NCHW kernels.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
FIRST_SEED = int(os.environ.get("PDEV_SEED", "0"))


@pytest.fixture(autouse=True)
def seed():
    import keras

    keras.utils.set_random_seed(0)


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


@pytest.fixture(params=range(FIRST_SEED, FIRST_SEED + 4))
def r(request):
    return Random([request.param, *request.node.originalname.encode()])
