"""Shardings whose devices hold the terms of a sum."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pdtest
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P
from jax.sharding import reshard
from jaxtest import FORMS, check, export
from pdtest import random

TERMS = P("x", None, unreduced={"y"})
X, W = random(8, 4), random(4, 6, seed=1)


@pytest.fixture(autouse=True)
def mesh():
    with jax.set_mesh(jax.make_mesh((2, 2), ("x", "y"))):
        yield


def place(x, w):
    return jax.device_put(x, P("x", "y")), jax.device_put(w, P("y"))


def multiply(x, w):
    return jnp.dot(x, w, out_sharding=TERMS)


def add_products(x, w):
    return reshard(multiply(x, w) + multiply(x, w * w), P("x"))


def into_a_map(x, w):
    def scatter(term):
        return lax.psum_scatter(term, "y", scatter_dimension=1, tiled=True)

    return jax.shard_map(scatter, out_specs=P("x", "y"))(multiply(x, w))


def out_of_a_map(x, w):
    return jax.shard_map(lambda x, w: lax.pcast(x @ w, "y", to="unreduced"), out_specs=TERMS)(x, w)


def in_a_loop(x, w):
    first = reshard(jnp.ones((8, 6)), TERMS)
    return lax.fori_loop(0, 3, lambda _, total: total + multiply(x, w), first)


def in_a_branch(x, w):
    z = lax.cond(jnp.float32(1) > 0, lambda: multiply(x, w), lambda: multiply(x, w * w))
    return z + z


CASES = {
    in_a_branch: 2 * X @ W,
    multiply: X @ W,
    add_products: X @ W + X @ (W * W),
    into_a_map: X @ W,
    out_of_a_map: X @ W,
    in_a_loop: 1 + 3 * X @ W,
}


@pytest.mark.parametrize(
    "flag, form", list(zip(["--one-device", "--mesh=x=2,z=2", "--verify"], FORMS, strict=True))
)
@pytest.mark.parametrize("function", CASES)
def test_results_are_whole(function, flag, form):
    source = export(function, *place(X, W), form=form)
    pdtest.check(pdtest.run(source, X, W, flags=[flag], may_gather=True), [CASES[function]])


def test_an_argument_is_whole():
    source = export(lambda z: reshard(z + z, P()), multiply(*place(X, W)))
    pdtest.check(pdtest.run(source, X @ W, flags=["--verify"]), [2 * X @ W])


@pytest.mark.parametrize(
    "function, kind",
    [
        (add_products, "all_reduce"),
        (into_a_map, "reduce_scatter"),
        (in_a_loop, "all_reduce"),
        (in_a_branch, "all_reduce"),
    ],
)
def test_the_terms_are_added_once(function, kind, tmp_path):
    flags = ["--report", tmp_path / "report.json"]
    pdtest.run(export(function, *place(X, W)), X, W, flags=flags)
    collectives = json.loads((tmp_path / "report.json").read_text())["collectives"]
    assert [(x["kind"], x["axes"]) for x in collectives] == [(kind, ["y"])]


@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.int32])
def test_terms_that_are_added_early(dtype):
    x, w = np.round(X).astype(dtype), np.round(W).astype(dtype)
    for function in add_products, out_of_a_map:
        (result,) = pdtest.run(export(function, *place(x, w)), x, w)
        check(result, reshard(function(*place(x, w)), P()))


@pytest.mark.parametrize("dtype", [np.complex64, np.uint32])
def test_terms_of_other_types_are_refused(dtype):
    x, w = abs(X).astype(dtype), abs(W).astype(dtype)
    message = pdtest.error(export(multiply, *place(x, w)), x, w)
    assert "cannot be unreduced" in message and "test_unreduced.py" in message
