import os

import pytest
from draws import FIRST_SEED, Random

# TensorFlow decides this by the CPU as it loads, and without it lacks some NCHW kernels.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"


@pytest.fixture(autouse=True)
def seed():
    import keras

    keras.utils.set_random_seed(0)


@pytest.fixture(params=range(FIRST_SEED, FIRST_SEED + 4))
def r(request):
    return Random([request.param, *request.node.originalname.encode()])
