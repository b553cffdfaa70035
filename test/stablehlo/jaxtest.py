"""Compares pd-run with XLA:CPU on the programs that JAX exports."""

import jax
import numpy as np
import pdtest

TOLERANCES = {"bfloat16": 4e-2, "float16": 5e-3, "float32": 1e-4, "float64": 1e-9}
FORMS = ["text", "generic", "bytecode"]


def flatten(function, arguments):
    """The function of the arguments' leaves, which keeps those that it does not use."""
    leaves, tree = jax.tree.flatten(arguments)
    return jax.jit(lambda *x: function(*tree.unflatten(x)), keep_unused=True), leaves


def export(function, *arguments, form="text"):
    flat, leaves = flatten(function, arguments)
    if form == "bytecode":
        return bytes(jax.export.export(flat)(*leaves).mlir_module_serialized)
    lowered = flat.lower(*leaves)
    if form == "generic":
        return lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
    return lowered.as_text(debug_info=True)


def check(actual, expected, tolerance=None):
    expected = np.asarray(expected)
    actual = actual.view(expected.dtype) if actual.dtype.kind == "V" else actual
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if not jax.numpy.issubdtype(expected.dtype, np.inexact):
        np.testing.assert_array_equal(actual, expected)
        return
    tolerance = tolerance or TOLERANCES.get(expected.real.dtype.name, 0)
    wide = complex if expected.dtype.kind == "c" else float
    actual, expected = actual.astype(wide), expected.astype(wide)
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
    typical = np.median(sizes) if sizes.size else 1
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * typical)


def compare(function, *arguments, form="text", tolerance=None, **options):
    flat, leaves = flatten(function, arguments)
    source = export(function, *arguments, form=form)
    results = pdtest.run(source, *map(np.asarray, leaves), **options)
    for actual, expected in zip(results, jax.tree.leaves(flat(*leaves)), strict=True):
        check(actual, expected, tolerance)


def draw_layouts(r, arguments):
    flags = ["--mesh", "a=3,b=2"]
    for k, leaf in enumerate(jax.tree.leaves(arguments)):
        axes = r.rng.permutation(["a", "b", *"_" * leaf.ndim])[: leaf.ndim]
        flags += ["--shard", f"{k}={','.join(axes)}"] * (leaf.ndim > 0)
    return flags


def compare_at_random(r, function, *arguments, tolerance=None):
    """On one device and in random layouts, each in a random form."""
    for flags in [], draw_layouts(r, arguments):
        options = {"flags": flags, "tolerance": tolerance, "may_gather": True}
        compare(function, *arguments, form=r.pick(*FORMS), **options)
