# RUN: %pytest %s
# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s
# RUN: env PDEV_TEST_DEVICE=SIMGPU PDEV_GPU_DISABLE=cublas %pytest %s
import numpy as np
import pytest
from pdtest import TARGETS, check, random, run_generic


def contract(spec, a, b, c, **options):
    element = "f32" if a.dtype == np.float32 else "f64"
    body = f"""%p = arith.mulf %a, %b : {element}
               %s = arith.addf %out, %p : {element}
               linalg.yield %s : {element}"""
    return run_generic(spec, body, a, b, c, **options)


def check_contraction(spec, sizes, dtype=np.float32, **options):
    terms = spec.replace("->", ";").replace(",", "").split(";")
    a, b, c = (
        random(*[sizes[loop] for loop in term], dtype=dtype, seed=seed)
        for seed, term in enumerate(terms)
    )
    expected = c + np.einsum("{},{}->{}".format(*terms), a.astype(float), b.astype(float))
    check(contract(spec, a, b, c, **options), expected, 1e-4 if dtype == np.float32 else 1e-12)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "i, j, k",
    [(6, 64, 8), (7, 17, 5), (1, 40, 9), (40, 1, 9), (9, 2, 1), (5, 3, 0), (31, 603, 517)],
)
def test_edge_tiles_and_blocks(i, j, k, target):
    check_contraction("i,k;k,j->i,j", {"i": i, "j": j, "k": k}, target=target)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "spec", ["i,k;k,j->i,j", "k,i;k,j->i,j", "i,k;j,k->i,j", "k,i;j,k->i,j", "i,k;k,j->j,i"]
)
def test_transposes(spec, dynamic):
    check_contraction(spec, {"i": 29, "j": 301, "k": 270}, dynamic=dynamic)


@pytest.mark.parametrize(
    "spec",
    ["b,i,k;b,k,j->b,i,j", "b,i,k;k,j->b,i,j", "i,b,k;k,j->b,i,j", "i,b,k;k,b,j->i,j"],
)
def test_batches_and_several_reductions(spec):
    check_contraction(spec, {"b": 3, "i": 13, "j": 150, "k": 33})


@pytest.mark.parametrize("target", TARGETS)
def test_f64(target):
    check_contraction("i,k;k,j->i,j", {"i": 20, "j": 75, "k": 300}, np.float64, target=target)


def test_strided_convolution():
    image, window, out = random(9, 11, 5), random(3, 3, 5, 20), np.zeros((4, 5, 20), np.float32)
    patches = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (0, 1))[::2, ::2]
    actual = contract("h*2+p,w*2+q,z;p,q,z,f->h,w,f", image, window, out)
    check(actual, np.einsum("hwzpq,pqzf->hwf", patches, window), 1e-4)


def test_infinity_stays_in_its_row():
    a, b = random(7, 9), np.abs(random(9, 19))
    a[2, 3] = np.inf
    check(contract("i,k;k,j->i,j", a, b, np.zeros((7, 19), np.float32)), a @ b)
