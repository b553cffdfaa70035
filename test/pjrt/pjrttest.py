import os
import subprocess
import sys
import textwrap

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

X = np.random.default_rng(0).normal(size=(8, 4)).astype(np.float32)


def get_mesh(platform="pdev", order=(0, 1, 2, 3)):
    return Mesh(np.array(jax.devices(platform))[list(order)].reshape(2, 2), ("a", "b"))


def put(x, mesh, *spec):
    return jax.device_put(x, NamedSharding(mesh, PartitionSpec(*spec)))


def compare(function, tolerance=1e-5):
    """`function` takes the name of a platform, which is also the default one while it runs."""
    with jax.default_device(jax.devices("cpu")[0]):
        expected = function("cpu")
    results = function("pdev")
    for actual, wanted in zip(*map(jax.tree.leaves, (results, expected)), strict=True):
        assert not isinstance(actual, jax.Array) or {x.platform for x in actual.devices()} == {
            "pdev"
        }
        np.testing.assert_allclose(actual, wanted, tolerance, tolerance)


def start(code, **variables):
    # A shell starts its background jobs with SIGINT ignored.
    head = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    head += "import jax, jax.numpy as jnp, numpy as np\n"
    environment = {name: x for name, x in (os.environ | variables).items() if x is not None}
    command = [sys.executable, "-c", head + textwrap.dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def run(code, status=0, **variables):
    """What a new process prints."""
    process = start(code, **variables)
    output = process.communicate(timeout=300)[0]
    assert process.returncode == status, output
    return output
