import os

import pytest
from draws import FIRST_SEED, Random

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "8"


@pytest.fixture(params=range(FIRST_SEED, FIRST_SEED + int(os.environ.get("PDEV_SEEDS", "2"))))
def r(request):
    """Random choices, with 64-bit types available."""
    import jax

    with jax.enable_x64():
        yield Random([request.param, *request.node.name.encode()])
