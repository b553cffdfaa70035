"""Random training steps in stages and microbatches, against XLA:CPU on one device."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pdtest
import pytest
from jaxtest import FORMS, compare, export

WORDS, LENGTH = 7, 3
KINDS = ["dense", "skip", "norm", "dropout", "attention", "convolution", "recurrent", "tied"]


class Model:
    """A language model of random layers, whose weights are a list of dictionaries."""

    def __init__(self, r):
        self.width = width = r.int(2, 6)
        self.kinds = ["dense", *(r.pick(*KINDS) for _ in range(r.int(1, 6)))]
        self.skips = [r.int(0, index) for index in range(len(self.kinds))]
        self.ties_head, self.clip = r.pick(True, False), r.pick(None, 0.1)

        def draw(*shape):
            return r.array(*shape, dtype=np.float64) / 2

        shapes = {"convolution": (2, width, width), "norm": (width,)}
        layers = [
            {"w": draw(*shapes.get(kind, (width, width))), "b": draw(width)} for kind in self.kinds
        ]
        self.weights = {"table": draw(WORDS, width), "layers": layers, "head": draw(width, WORDS)}

    def apply_layer(self, index, weights, seen, key):
        kind, x, own = self.kinds[index], seen[-1], weights["layers"][index]
        w, b = weights["layers"][0]["w"] if kind == "tied" else own["w"], own["b"]
        if kind == "norm":
            return jax.nn.standardize(x, epsilon=0.1) * w + b
        if kind == "convolution":
            return jax.lax.conv_general_dilated(
                x, w, [1], "SAME", None, None, ("NWC", "WIO", "NWC")
            )
        if kind == "attention":
            return x + jax.nn.softmax(jnp.einsum("bqd,bkd->bqk", x @ w, x)) @ x
        if kind == "recurrent":
            cell = lambda h, step: (jnp.tanh(h @ w + step + b),) * 2  # noqa: E731
            return jax.lax.scan(cell, 0 * x[:, 0], x.swapaxes(0, 1))[1].swapaxes(0, 1)
        y = jnp.tanh(x @ w + b)
        if kind == "dropout":
            return jnp.where(
                jax.random.bernoulli(jax.random.fold_in(key, index), 0.7, y.shape), y, 0
            )
        return y + seen[self.skips[index]] if kind == "skip" else y

    def predict(self, tokens, weights, seed):
        seen = [weights["table"][tokens]]
        for index in range(len(self.kinds)):
            seen.append(self.apply_layer(index, weights, seen, jax.random.key(seed)))
        return seen[-1] @ (weights["table"].T if self.ties_head else weights["head"])

    def step(self, tokens, labels, weights, moments, seed):
        def get_loss(weights):
            logits = jax.nn.log_softmax(self.predict(tokens, weights, seed))
            losses = -jnp.take_along_axis(logits, labels[..., None], -1)[..., 0]
            return jnp.sum(losses * (labels > 0)) / (1 + jnp.sum(labels > 0)), logits

        (loss, logits), gradients = jax.value_and_grad(get_loss, has_aux=True)(weights)
        if self.clip:
            norm = jnp.sqrt(sum(jnp.sum(x * x) for x in jax.tree.leaves(gradients)))
            gradients = jax.tree.map(lambda x: x * jnp.minimum(1, self.clip / norm), gradients)
        moments = jax.tree.map(lambda m, g: 0.9 * m + g, moments, gradients)
        weights = jax.tree.map(lambda w, m: w - 0.1 * m, weights, moments)
        return weights, moments, loss, logits.max(), logits[:, -1]


def draw_plan(r, tokens, weights):
    """The weights must follow the batch among the arguments."""
    axes = {"stage": r.int(1, 4), "data": r.pick(1, 1, 2, 3), "model": r.pick(1, 1, 2)}
    mesh = ",".join(f"{name}={axes[name]}" for name in r.rng.permutation(list(axes)))
    flags = ["--mesh", mesh, "--microbatches", str(r.pick(1, 2, 3, 4, 5, 16))]
    if r.pick(True, True, True, False):
        flags += ["--pipeline", "stage"]
    flags += ["--shard", "0=data,_"]
    for k, leaf in enumerate(jax.tree.leaves(weights), len(tokens)):
        if r.pick(True, False, False):
            dims = r.rng.permutation([r.pick("model", "data"), *"_" * leaf.ndim])[: leaf.ndim]
            flags += ["--shard", f"{k}={','.join(dims)}"]
    return flags + r.pick([], ["--batch", ",".join(map(str, range(len(tokens))))])


def check_plan(r, function, flags, *arguments):
    # Small models leave stages empty.
    allowed = ["is gathered", "stages have a layer"]
    compare(function, *arguments, form=r.pick(*FORMS), flags=flags, allowed_warnings=allowed)


@pytest.mark.parametrize("case", range(8))
def test_training(r, case):
    model, rows = Model(r), r.int(1, 12)
    batch = [r.indices(WORDS, rows, LENGTH) for _ in range(2)]
    moments = jax.tree.map(lambda x: x / 3, model.weights)
    flags = draw_plan(r, batch, model.weights)
    check_plan(r, model.step, flags, *batch, model.weights, moments, np.int32(case))


@pytest.mark.parametrize("case", range(2))
def test_inference(r, case):
    model, tokens = Model(r), r.indices(WORDS, r.int(1, 12), LENGTH)
    flags = draw_plan(r, [tokens], model.weights)
    check_plan(r, model.predict, flags, tokens, model.weights, np.int32(case))


def get_report(function, arguments, flags, folder):
    (folder / "step.mlir").write_text(export(function, *arguments))
    files = ["-o", folder / "step.pdx", "--report", folder / "report.json"]
    pdtest.tool("pd-compile", folder / "step.mlir", "--strict", *flags, *files)
    return json.loads((folder / "report.json").read_text())


def make_residual_step(rows, width=32, depth=8):
    def get_loss(weights, x):
        for w, b in weights:
            x += jax.nn.gelu(jax.nn.standardize(x) @ w + b)
        return jnp.mean(x * x)

    def step(x, weights, moments):
        gradients = jax.grad(get_loss)(weights, x)
        norm = jnp.sqrt(sum(jnp.sum(g * g) for g in jax.tree.leaves(gradients)))
        moments = jax.tree.map(lambda m, g: 0.9 * m + g / norm, moments, gradients)
        return jax.tree.map(jnp.subtract, weights, moments), moments

    weights = [(pdtest.random(width, width), pdtest.random(width))] * depth
    return step, (pdtest.random(rows, width), weights, weights)


def test_state_stays_with_its_layer_and_little_crosses(tmp_path):
    flags = ["--mesh=stage=4", "--pipeline=stage", "--microbatches=8"]
    report = get_report(*make_residual_step(rows=512), flags, tmp_path)
    stages = [stage for stage in range(4) for _ in range(4)]
    assert [x["stage"] for x in report["arguments"][1:]] == 2 * stages
    assert [x["stage"] for x in report["results"]] == 2 * stages
    large = [(x["bytes"], x["runs"]) for x in report["collectives"] if x["bytes"] > 4]
    assert large == [(64 * 32 * 4, 8)] * 6


def test_gradients_are_combined_once(tmp_path):
    for count in 4, 5:
        flags = ["--mesh=stage=2,data=2", "--pipeline=stage", f"--microbatches={count}"]
        report = get_report(*make_residual_step(rows=64), [*flags, "--shard=0=data,_"], tmp_path)
        assert {x["runs"] for x in report["collectives"] if x["kind"] == "all_reduce"} == {1}


def test_a_stage_holds_no_more_for_more_microbatches(tmp_path):
    def measure(count):
        flags = ["--mesh=stage=3", "--pipeline=stage", f"--microbatches={count}"]
        report = get_report(*make_residual_step(rows=64 * count), flags, tmp_path)
        inputs = 64 * count * 32 * 4
        first, *others = report["peak_bytes_per_device"]
        return [first - inputs, *others], (tmp_path / "step.pdx").stat().st_size

    (few, small), (many, large) = measure(4), measure(256)
    assert few == many and large < 1.02 * small


def test_a_memory_limit_leads_to_microbatches(tmp_path):
    step, arguments = make_residual_step(rows=1024, depth=4)
    flags = ["--mesh=x=2", "--shard=auto"]
    limit = max(get_report(step, arguments, flags, tmp_path)["peak_bytes_per_device"]) // 3
    flags.append(f"--memory-limit={limit}")
    report = get_report(step, arguments, flags, tmp_path)
    assert report["microbatches"] > 1 and max(report["peak_bytes_per_device"]) <= limit
    compare(step, *arguments, flags=flags, tolerance=1e-3)


def test_dropout_is_drawn_in_pieces(tmp_path):
    def drop(x, w, key):
        return jnp.sum(jnp.where(jax.random.bernoulli(key, 0.5, (len(x), 64)), x @ w, 0) @ w.T)

    arguments = pdtest.random(1024, 1), pdtest.random(1, 64), jax.random.PRNGKey(0)
    report = get_report(drop, arguments, ["--microbatches=64"], tmp_path)
    assert report["peak_bytes_per_device"][0] < 1024 * 64


@pytest.mark.parametrize("is_conditional", [False, True])
def test_optax_keeps_its_moments_with_their_weights(is_conditional, tmp_path):
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(0.1))
    optimizer = optax.apply_if_finite(optimizer, 3) if is_conditional else optimizer

    def get_loss(weights, x):
        for w in weights:
            x = jnp.tanh(x @ w)
        return x.mean()

    def step(x, weights, state):
        updates, state = optimizer.update(jax.grad(get_loss)(weights, x), state, weights)
        return optax.apply_updates(weights, updates), state

    weights = [pdtest.random(16, 16, seed=k) / 8 for k in range(4)]
    arguments = pdtest.random(64, 16), weights, optimizer.init(weights)
    flags = ["--mesh=stage=2,data=2", "--pipeline=stage", "--microbatches=2", "--shard=0=data,_"]
    report = get_report(step, arguments, flags, tmp_path)
    for values in report["arguments"], report["results"]:
        assert [x["stage"] for x in values if "16x16" in x["type"]] == [0, 0, 1, 1] * 3
    compare(step, *arguments, flags=flags, tolerance=1e-3)


def test_a_stage_that_sends_before_it_receives(r):
    def get_loss(weights, x, labels):
        return jnp.sum((jnp.tanh(x @ weights[0]) + weights[1][labels]) ** 2)

    arguments = [r.array(4, 4, dtype=float)] * 2, r.array(12, 4, dtype=float), r.indices(4, 12)
    flags = ["--mesh=stage=2", "--pipeline=stage", "--microbatches=6", "--batch=2,3"]
    compare(jax.grad(get_loss), *arguments, flags=flags)


def scan_layers(x, labels, w):
    return jax.lax.scan(lambda h, own: (jnp.tanh(h @ own), None), x, jnp.stack([w, w.T]))[0]


IDIOMS = {
    "pick": lambda x, labels, w: jax.nn.log_softmax(x @ w)[jnp.arange(len(x)), labels],
    "set": lambda x, labels, w: (x @ w).at[jnp.arange(len(x)), labels].set(0) @ w,
    "shuffle": lambda x, labels, w: jnp.tanh(x[jnp.argsort(labels)] @ w),
    "join": lambda x, labels, w: jnp.tanh(jnp.concatenate([x, x * x]) @ w),
    "centre": lambda x, labels, w: jnp.tanh((x - x.mean(0)) @ w),
    "scan": scan_layers,
}


@pytest.mark.parametrize("name", IDIOMS)
@pytest.mark.parametrize("batch", ["0", "0,1"])
def test_gradients_of_idioms(r, name, batch):
    gradient = jax.grad(lambda *arguments: IDIOMS[name](*arguments).mean(), argnums=2)
    arguments = r.array(7, 4, dtype=float), r.indices(4, 7), r.array(4, 4, dtype=float)
    compare(gradient, *arguments, flags=["--microbatches=3", f"--batch={batch}"])


NEEDS_ALL_ROWS = {
    "mean": lambda h: h - h.mean(0),
    "norm": lambda h: h / jnp.sum(h * h),
    "cumsum": lambda h: jnp.cumsum(h, 0),
    "sort": lambda h: jnp.sort(h, 0),
    "pairs": lambda h: h @ h.T @ h,
    "loop": lambda h: jax.lax.while_loop(lambda h: h.sum() < 9, lambda h: abs(h) * 2, h),
    "product": lambda h: jax.lax.scan(lambda h, _: (h + 1, h.sum(0).prod()), h, length=4)[1],
}


@pytest.mark.parametrize("name", NEEDS_ALL_ROWS)
def test_an_op_that_needs_all_rows_is_refused_at_its_line(name):
    def function(x, w):
        return NEEDS_ALL_ROWS[name](x @ w) @ w

    x, w = pdtest.random(8, 4), pdtest.random(4, 4)
    message = pdtest.error(export(function, x, w), x, w, flags=["--microbatches=2"])
    line = NEEDS_ALL_ROWS[name].__code__.co_firstlineno
    assert f"test_pipelines.py:{line}:" in message and "needs all rows" in message
    # Stages alone do not mind.
    flags = ["--mesh=stage=2", "--pipeline=stage"]
    compare(function, x, w, flags=flags, allowed_warnings=["stages have a layer"])
