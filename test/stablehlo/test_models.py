"""Whole programs, from text and from bytecode, on one device and on a mesh of 2 x 2."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pdtest
import pytest
from flax import linen as nn
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxtest import compare, export
from pdtest import random

KEY = jax.random.key_data(jax.random.key(0))
TOKENS = np.random.default_rng(0).integers(50, size=(4, 8), dtype=np.int32)
MESH = ["--mesh", "data=2,model=2"]
forms = pytest.mark.parametrize("form", ["text", "bytecode"])
places = pytest.mark.parametrize("is_split", [False, True], ids=["one", "mesh"])


class Transformer(nn.Module):
    decode: bool = False

    @nn.compact
    def __call__(self, tokens, is_training=False):
        x = nn.Embed(50, 16)(tokens)
        mask = None if self.decode else nn.make_causal_mask(tokens)
        for _ in range(2):
            attention = nn.SelfAttention(2, decode=self.decode, use_bias=False)
            x += attention(nn.LayerNorm()(x), mask)
            hidden = nn.gelu(nn.Dense(32)(nn.LayerNorm()(x)), approximate=False)
            x += nn.Dropout(0.1, deterministic=not is_training)(nn.Dense(16)(hidden))
        return nn.Dense(50)(x)


class CNN(nn.Module):
    @nn.compact
    def __call__(self, x):
        for width in 4, 8:
            x = nn.Conv(width, (3, 3), use_bias=False)(x)
            x = nn.max_pool(nn.relu(nn.BatchNorm(use_running_average=False)(x)), (2, 2), (2, 2))
        return nn.Dense(5)(x.mean((1, 2)))


def split_batch_and_weights(arguments):
    flags = [*MESH, "--shard", "0=data" + ",_" * (arguments[0].ndim - 1)]
    for k, leaf in enumerate(jax.tree.leaves(arguments)):
        if k > 0 and leaf.shape in [(16, 32), (3, 3, 4, 8)]:
            flags += ["--shard", f"{k}={'_,' * (leaf.ndim - 1)}model"]
    return [*flags, "--verify"]


def compare_model(function, *arguments, form, is_split):
    flags = split_batch_and_weights(arguments) if is_split else []
    compare(function, *arguments, form=form, flags=flags, tolerance=1e-3)


@forms
@places
def test_a_transformers_adamw_step(form, is_split):
    model, optimizer = Transformer(), optax.adamw(1e-3)

    def step(tokens, weights, state, key):
        def loss(weights):
            logits = model.apply(weights, tokens, True, rngs={"dropout": key})
            return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, ::-1]).mean()

        value, gradients = jax.value_and_grad(loss)(weights)
        updates, state = optimizer.update(gradients, state, weights)
        return value, optax.apply_updates(weights, updates), state

    weights = jax.jit(model.init)(KEY, TOKENS)
    compare_model(step, TOKENS, weights, optimizer.init(weights), KEY, form=form, is_split=is_split)


@forms
@places
def test_a_cnn_with_batch_norm(form, is_split):
    def step(images, variables):
        def loss(weights):
            logits, news = CNN().apply(
                variables | {"params": weights}, images, mutable="batch_stats"
            )
            return -nn.log_softmax(logits)[:, 0].mean(), news

        return jax.value_and_grad(loss, has_aux=True)(variables["params"])

    images = random(4, 12, 12, 3)
    compare_model(step, images, jax.jit(CNN().init)(KEY, images), form=form, is_split=is_split)


@forms
@places
def test_decoding_with_a_cache_and_top_k(form, is_split):
    model = Transformer(decode=True)

    def generate(first, variables, key):
        def step(state, key):
            token, cache = state
            logits, cache = model.apply(variables | cache, token, mutable="cache")
            best, places = lax.top_k(logits[:, 0], 5)
            token = jnp.take_along_axis(places, jax.random.categorical(key, best)[:, None], 1)
            return (token, cache), (token, best)

        return lax.scan(step, (first, {"cache": variables["cache"]}), jax.random.split(key, 8))[1]

    variables = jax.jit(model.init)(KEY, TOKENS)
    compare_model(generate, TOKENS[:, :1], variables, KEY, form=form, is_split=is_split)


def get_mesh(order=(0, 1, 2, 3)):
    return Mesh(np.array(jax.devices())[list(order)].reshape(2, 2), ("data", "model"))


def use_every_collective(x, w):
    y = lax.psum(x @ w, "model")
    shifted = lax.ppermute(y, "data", [(0, 1)]) + lax.axis_index("data")
    swapped = lax.all_to_all(shifted, "data", 1, 0, tiled=True)
    joined = lax.all_gather(swapped, "data", axis=1, tiled=True)[:4]
    terms = joined * lax.axis_index("model")
    pieces = lax.psum_scatter(terms, "model", scatter_dimension=1, tiled=True)
    return pieces, lax.pmax(x.sum(), ("data", "model"))


@forms
@pytest.mark.parametrize(
    "flags", [["--one-device"], ["--verify"], ["--mesh", "model=2,other=2"]], ids=str
)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)], ids=str)
def test_shard_map(form, flags, order):
    specs = {"in_specs": (P("data", "model"), P("model")), "out_specs": (P("data", "model"), P())}
    mapped = jax.shard_map(use_every_collective, mesh=get_mesh(order), **specs)

    def function(x, w):
        y, largest = mapped(jnp.tanh(x), w)
        return y * 2 + largest, jax.grad(lambda w: (mapped_sum(x, w) ** 2).sum())(w)

    mapped_sum = jax.shard_map(
        lambda x, w: lax.psum(x @ w, "model"),
        mesh=get_mesh(order),
        in_specs=specs["in_specs"],
        out_specs=P("data"),
    )
    compare(function, random(8, 6), random(6, 4), form=form, flags=flags)


@forms
def test_shard_map_over_some_axes_in_a_loop(form):
    mesh = get_mesh()

    def layer(x, w):
        hidden = lax.with_sharding_constraint(x @ w, P(None, "model"))
        return jnp.tanh(hidden) - lax.pmean(hidden, "data")

    def function(x, w):
        specs = {"in_specs": (P("data"), P()), "out_specs": P("data")}
        mapped = jax.shard_map(layer, mesh=mesh, axis_names={"data"}, **specs)
        return lax.fori_loop(0, 3, lambda _, x: mapped(x, w), x)

    compare(function, random(8, 6), random(6, 6), form=form, flags=["--verify"])


def test_shardings_become_layouts_and_the_report_has_pythons_lines(tmp_path):
    def function(x, w):
        return x @ w

    x, w, mesh = random(8, 6), random(6, 4), get_mesh()
    shardings = [NamedSharding(mesh, spec) for spec in (P("data", "model"), P("model"), P("data"))]
    lowered = jax.jit(function, in_shardings=shardings[:2], out_shardings=shardings[2]).lower(x, w)
    flags = ["--report", tmp_path / "report.json"]
    pdtest.check(pdtest.run(lowered.as_text(debug_info=True), x, w, flags=flags), [x @ w])
    (collective,) = json.loads((tmp_path / "report.json").read_text())["collectives"]
    assert (collective["kind"], collective["axes"]) == ("all_reduce", ["model"])
    assert f"test_models.py:{function.__code__.co_firstlineno + 1}:" in collective["location"]


def test_automatic_layouts():
    weights = jax.jit(Transformer().init)(KEY, TOKENS)
    compare(Transformer().apply, weights, TOKENS, flags=[*MESH, "--shard", "auto"], tolerance=1e-3)


def test_a_file_of_jax_export_with_symbolic_sizes():
    def function(x):
        return jnp.concatenate([x, x * 2]).reshape(-1)[1:] + jnp.arange(x.size * 2 - 1) / x.shape[0]

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2 * b, 3"), np.float32)
    file = bytes(jax.export.export(jax.jit(function))(spec).serialize())
    for x in random(2, 3), random(6, 3):
        pdtest.check(pdtest.run(file, x), [function(x)])
    assert "2*b" in pdtest.error(file, random(3, 3))


def test_symbolic_sizes_in_loops_windows_and_factorisations():
    def function(x):
        rows = lax.scan(lambda total, row: (total + row, total), x[0], x)[1]
        squares = x[:, :, None] * x[:, None] + jnp.eye(3)
        bits = lax.rng_bit_generator(jnp.arange(4, dtype=np.uint32), x.shape)[1]
        return rows, jnp.linalg.cholesky(squares), x.cumsum(0), lax.top_k(x.T, x.shape[0] - 1), bits

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b + 1, 3"), np.float32)
    file, x = bytes(jax.export.export(jax.jit(function))(spec).serialize()), random(5, 3)
    pdtest.check(pdtest.run(file, x), jax.tree.leaves(function(x)))


def test_a_branch_on_another_axis_keeps_its_collective_matched():
    def body(x):
        return lax.cond(lax.axis_index("data") == 0, lambda: lax.psum(x, "model"), lambda: x)

    specs = {"in_specs": P("data", "model"), "out_specs": P("data", "model"), "check_vma": False}
    compare(jax.shard_map(body, mesh=get_mesh(), **specs), random(4, 4), flags=["--strict"])


@pytest.mark.parametrize(
    "name",
    [
        "float8_e3m4",
        "float8_e4m3",
        "float8_e4m3fn",
        "float8_e4m3fnuz",
        "float8_e4m3b11fnuz",
        "float8_e5m2",
        "float8_e5m2fnuz",
        "float8_e8m0fnu",
        "float4_e2m1fn",
    ],
)
def test_a_small_float_keeps_its_type_in_the_bytecode_of_a_sharding(name):
    sharding = NamedSharding(get_mesh(), P("data"))

    def function(x):
        small = lax.with_sharding_constraint(x.astype(getattr(jnp, name)), sharding)
        return lax.optimization_barrier(small).astype(np.float32)

    compare(function, random(64), form="bytecode")


@pytest.mark.parametrize("flags", [["--verify"], ["--one-device"]])
def test_groups_of_unequal_sizes(flags):
    def body(x):
        groups = [[2], [3, 0, 1]]
        return [f(x, ("data", "model"), axis_index_groups=groups) for f in (lax.psum, lax.pmax)]

    specs = {"in_specs": P(("data", "model")), "out_specs": P(("data", "model"))}
    function = jax.shard_map(body, mesh=get_mesh(), check_vma=False, **specs)
    compare(function, random(8, 3), flags=flags)


def test_truncated_bytecode_is_refused():
    x = random(4)
    whole = export(jnp.cumsum, x, form="bytecode")
    for length in range(5, len(whole), len(whole) // 25):
        assert "program.mlir" in pdtest.error(whole[:length], x)
    newer = re.sub(rb"StableHLO_v1\.", b"StableHLO_v9.", whole)
    assert "this is StableHLO 9." in pdtest.error(newer, x)


def test_an_unsupported_op_is_named_at_the_users_line():
    def function(x):
        return jnp.linalg.eigvals(x)

    message = pdtest.error(export(function, random(3, 3)), random(3, 3))
    assert "geev" in message and f"test_models.py:{function.__code__.co_firstlineno + 1}" in message


def test_a_collective_that_only_some_devices_reach_is_refused():
    def body(x):
        first = lax.axis_index("data") == 0
        return lax.cond(first, lambda: lax.psum(x, "data"), lambda: x)

    specs = {"in_specs": P("data"), "out_specs": P("data"), "check_vma": False}
    source = export(jax.shard_map(body, mesh=get_mesh(), **specs), random(4))
    assert "test_models.py" in pdtest.error(source, random(4))
