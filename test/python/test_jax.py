import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import optax
import pdev
import pytest
from flax import linen as nn
from flax.training.train_state import TrainState
from pdev._dtypes import NAMES

X = np.random.default_rng(0).normal(size=(8, 4)).astype(np.float32)


def test_a_jitted_step_takes_and_gives_pytrees():
    model = nn.Dense(6)
    weights = model.init(jax.random.key(0), X)
    ours = theirs = TrainState.create(apply_fn=model.apply, params=weights, tx=optax.adam(0.1))

    @jax.jit
    def step(state, x):
        gradients = jax.grad(lambda weights: (state.apply_fn(weights, x) ** 2).mean())
        return state.apply_gradients(grads=gradients(state.params))

    sharded = pdev.Mesh(data=2).shard(step, {"x": ("data",)})
    for _ in range(3):
        ours, theirs = sharded(ours, X), step(theirs, X)
    for actual, expected in zip(*map(jax.tree.leaves, (ours, theirs)), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert __file__ in str(sharded.report())
    sharded.verify(ours, X)


def test_text_and_exported_files(device):
    function = jax.jit(lambda x: jnp.cumsum(x, 0))
    for source in function.lower(X).as_text(), bytes(jax.export.export(function)(X).serialize()):
        np.testing.assert_allclose(pdev.Mesh(x=2).shard(source)(X), X.cumsum(0), atol=1e-5)
        for part in device.unpack(device.replicate(source)(X)):
            np.testing.assert_allclose(part, X.cumsum(0), atol=1e-5)


@pytest.mark.parametrize("name", NAMES[NAMES.index("float8_e4m3fn") : -1] + ("complex64",))
def test_element_types(name):
    first = 1 if name == "float8_e8m0fnu" else 0  # It has no zero.
    x = np.arange(first, first + 8).astype(getattr(ml_dtypes, name, name))
    reverse = pdev.Mesh(x=2).shard(jax.jit(lambda x: x[::-1]), {0: ("x",)})
    for given in x, jnp.asarray(x), pdev.tensor(x):
        result = np.asarray(reverse(given))
        assert result.dtype == x.dtype and result.tolist() == x.tolist()[::-1]


def test_64_bits_are_not_narrowed_silently():
    with pytest.raises(TypeError, match="x holds float64"):
        pdev.Mesh(x=1).shard(jax.jit(lambda x: x + 1))(np.zeros(2))
