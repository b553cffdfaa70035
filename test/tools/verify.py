# RUN: %pytest %s
"""--verify passes what only rounds differently, and fails what is wrong."""

import shutil
import subprocess

import numpy as np
import pytest
from pdtest import error, generic, launch, random, run
from shardtest import Variable, plan, trace

F, I = np.float32, np.int32  # noqa: E741
X = random(99, 4)
ROWS = [*plan("x=3", "x,_"), "--verify"]


def program(tf, x, total):
    tf.AssignAddVariableOp(total, tf.Sum(tf.Neg(x), 0), out=[])
    return tf.Square(tf.ReadVariableOp(total))


def total(tf, x):
    return tf.Sum(x, 0)


def centre(tf, x):
    return tf.Sub(x, tf.Mean(x, 0))


def gram(tf, x):
    return tf.MatMul(x, centre(tf, x), transpose_a=True)


def test_equal_results_pass(tmp_path):
    inputs = [random(7, 3), random(3).view(Variable)]
    done = launch(tmp_path, trace(program, *inputs), inputs, ROWS, False)
    assert (done.returncode, done.stdout) == (0, "verified 2 values against one device\n")


def test_the_first_op_that_differs_is_named():
    # Only the second half overflows.
    column = F([[-3e38], [0], [3e38], [3e38]])
    inputs = [np.tile(column, 8), np.zeros(8, F).view(Variable)]
    source = trace(lambda tf, *x: tf.Tanh(program(tf, *x)), *inputs)
    line = 1 + next(k for k, text in enumerate(source.splitlines()) if "tf.Sum" in text)
    message = error(source, *inputs, flags=[*plan("x=2", "x,_"), "--verify"])
    assert message.startswith(f"program.mlir:{line}:")
    assert "arg_1 is not that of one device" in message and "first op that differs" in message


def sign_of_noise(tf, x):
    """Adam's first step on a gradient that should be 0."""
    gradient = total(tf, centre(tf, x))
    return tf.RealDiv(gradient, tf.AddV2(tf.Abs(gradient), 1e-7))


NOISY = {
    "centred": (lambda tf, x: total(tf, centre(tf, x)), random(4096, 16)),
    "centred f64": (lambda tf, x: total(tf, centre(tf, x)), random(999, 16, dtype=np.float64)),
    "sorted": (total, np.sort(random(4096, 16) - F(0.3), 0)),
    "equal terms": (total, np.full((1 << 18, 8), 0.1, F)),
    "absorbed": (total, np.tile(F([[1e8], [0], [-1e8], [1], [0], [0]]), 8)),
    "amplified": (sign_of_noise, random(256, 64)),
    "integers": (lambda tf, x: tf.ArgMax(total(tf, centre(tf, x)), 0, out=[I]), random(256, 64)),
    "products": (gram, random(999, 40)),
    "f16": (gram, random(999, 200, dtype=np.float16)),
    "running": (lambda tf, x: tf.Cumsum(centre(tf, x), 0), random(999, 4)),
    "segments": (lambda tf, x: tf.UnsortedSegmentSum(x, I(range(99)) % 2, 2), random(99, 64)),
    "long product": (lambda tf, x: tf.Prod(x, 0), 1 + random(4096, 16) / 1000),
}


@pytest.mark.parametrize("name", NOISY)
def test_rounding_noise_passes(name):
    function, x = NOISY[name]
    source = trace(function, x)
    (split,), (whole,) = run(source, x, flags=ROWS), run(source, x)
    assert not np.array_equal(split, whole)


def test_tf32_is_noise_where_it_is_allowed():
    x = random(256, 256)
    source, flags = trace(gram, x), ["--devices=SIMGPU:0", "--allow-tf32", "--verify"]
    (rough,), (exact,) = run(source, x, flags=flags), run(source, x)
    assert np.abs(rough - exact).max() > 1e-3


def test_unseeded_random_ops_are_compared_on_the_same_draws():
    def add_noise(tf, x):
        first, second = (tf.RandomUniform(list(X.shape), out=[F]) for _ in range(2))
        return tf.AddV2(x, tf.Sub(first, second))

    runs = [run(trace(add_noise, X), X, flags=[*ROWS, "--steps=2"]) for _ in range(2)]
    assert not np.array_equal(*runs) and not runs[0].variables


def test_seeds_in_a_kernel_are_the_same_under_any_plan():
    t = "tensor<9xi64>"
    body = "%s = pdev.seed\n%y = arith.xori %a, %s : i64\nlinalg.yield %y : i64"
    op = generic("i->i", [t, t], body, init="%arg0")
    source = f"func.func @main(%arg0: {t}) -> {t} {{{op}\nreturn %r : {t}}}"
    (seeds,) = run(source, np.zeros(9, np.int64), flags=[*plan("x=3", "x"), "--verify"])
    assert len(set(seeds)) == 9


def test_a_program_with_its_own_collectives_cannot_be_compared():
    def add(tf, x):
        return tf.CollectiveReduceV2(x, 1, 1, 1, merge_op="Add", final_op="Id")

    assert "no program to compare with" in error(trace(add, X), X, flags=["--verify"])


@pytest.fixture
def miscompiled(tmp_path):
    """Verifies with a compiler that, except for one device, compiles another program."""
    shutil.copy(shutil.which("pd-run"), tmp_path)
    (tmp_path / "pd-compile").write_text(f"""#!/bin/sh
        case "$*" in *--one-device*) ;; *) shift; set -- wrong.mlir "$@" ;; esac
        exec "{shutil.which("pd-compile")}" "$@"
    """)
    (tmp_path / "pd-compile").chmod(0o755)

    def verify(function, x, right, wrong):
        np.save(tmp_path / "x.npy", x)
        for name, value in [("right", right), ("wrong", wrong)]:
            source = trace(lambda tf, x, value=value: function(tf, x, value), x)
            (tmp_path / f"{name}.mlir").write_text(source)
        command = ["./pd-run", "right.mlir", "--input=x.npy", *ROWS]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 1 and "is not that of one device" in done.stderr, done.stderr
        return done.stderr

    return verify


def test_a_large_element_hides_no_fault(miscompiled):
    def mask(tf, x, bias):
        return tf.AddV2(total(tf, x), bias)

    message = miscompiled(mask, X, F([-1e9, 0, 0, 0]), F([-1e9, 0, 0.01, 0]))
    assert message.count("at [2]") == 2


def test_a_small_tensor_hides_no_fault(miscompiled):
    miscompiled(lambda tf, x, scale: tf.Mul(total(tf, x), scale), X, F(1e-12), F(1.001e-12))


def test_a_sum_that_cancels_hides_no_lost_term(miscompiled):
    def weigh(tf, x, weights):
        return total(tf, tf.Mul(centre(tf, x), weights))

    weights = np.ones((4096, 1), F)
    miscompiled(weigh, random(4096, 4), weights, np.vstack([weights[1:], F([[0]])]))


def test_a_count_in_floats_must_be_exact(miscompiled):
    def count(tf, x, offset):
        return tf.Cast(tf.Sub(total(tf, tf.Floor(tf.Abs(x))), offset), out=[I])

    miscompiled(count, X, F(0), F(1))


def test_random_ops_hide_no_fault(miscompiled):
    def add_noise(tf, x, scale):
        return tf.AddV2(x, tf.Mul(tf.RandomUniform(list(X.shape), out=[F]), scale))

    miscompiled(add_noise, X, F(1), F(1.001))
