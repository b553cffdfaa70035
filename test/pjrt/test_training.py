"""Libraries that know nothing of us, on two devices, against XLA:CPU."""

import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
from flax import nnx
from jax.sharding import Mesh
from pjrttest import compare, put, run

TOKENS = np.random.default_rng(0).integers(20, size=(4, 6), dtype=np.int32)


class Model(nnx.Module):
    def __init__(self, rngs):
        self.embed, self.norm = nnx.Embed(20, 8, rngs=rngs), nnx.LayerNorm(8, rngs=rngs)
        self.attend = nnx.MultiHeadAttention(2, 8, decode=False, use_bias=False, rngs=rngs)
        self.dropout, self.head = nnx.Dropout(0.1, rngs=rngs), nnx.Linear(8, 20, rngs=rngs)

    def __call__(self, tokens):
        x = self.embed(tokens)
        return self.head(self.dropout(x + self.attend(self.norm(x))))


@nnx.jit(donate_argnums=(0, 1))
def step(model, optimizer, tokens):
    def loss(model):
        return optax.softmax_cross_entropy_with_integer_labels(model(tokens), tokens).mean()

    value, gradients = nnx.value_and_grad(loss)(model)
    optimizer.update(model, gradients)
    return value


def test_flax_optax_and_orbax(tmp_path):
    def train(platform):
        mesh, model = Mesh(np.array(jax.devices(platform)[:2]), "d"), Model(nnx.Rngs(0))
        optimizer = nnx.Optimizer(model, optax.adamw(0.01), wrt=nnx.Param)
        nnx.update((model, optimizer), put(nnx.state((model, optimizer)), mesh))
        model.head.kernel.set_value(put(model.head.kernel[...], mesh, None, "d"))
        losses = [step(model, optimizer, put(TOKENS, mesh, "d")) for _ in range(5)]
        assert losses[-1] < losses[0]

        weights = nnx.state(model, nnx.Param)
        with ocp.StandardCheckpointer() as checkpointer:
            checkpointer.save(tmp_path / platform, weights)
            restored = checkpointer.restore(tmp_path / platform, weights)
        assert not restored["head"]["kernel"].sharding.is_fully_replicated
        return losses, restored

    compare(train, 1e-4)


KERAS = """
    import json, keras
    devices = keras.distribution.list_devices()[:2]
    keras.distribution.set_distribution(keras.distribution.DataParallel(devices=devices))
    keras.utils.set_random_seed(0)
    L = keras.layers
    layers = [L.Conv2D(4, 3), L.BatchNormalization(), L.MaxPool2D(), L.Flatten(), L.Dense(3)]
    model = keras.Sequential([keras.Input((8, 8, 1)), *layers])
    model.compile("sgd", "mse")
    x, y = np.random.rand(32, 8, 8, 1), np.random.rand(32, 3)
    history = model.fit(x, y, batch_size=8, epochs=3, shuffle=False, verbose=0).history
    assert len(model.weights[0].value.devices()) == 2
    print(json.dumps([*history["loss"], float(model.predict(x, verbose=0).sum())]))
"""


def test_keras_with_its_distribution():
    ours, theirs = (eval(run(KERAS, JAX_PLATFORMS=x).splitlines()[-1]) for x in ("pdev", "cpu"))
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
