# RUN: %pytest %s
# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s
"""Hand-written pdev and linalg programs on meshes of several sizes."""

import numpy as np
import pytest
from pdtest import DEVICE_COUNTS, check, error, mesh, random, run

sizes = pytest.mark.parametrize("n", DEVICE_COUNTS)
REPLICATE = ["--replicate"]


def devices(n):
    return [*REPLICATE, "--devices", ",".join(f"CPU:{i}" for i in range(n))]


@sizes
def test_a_data_parallel_step(n):
    source = f"""{mesh(data=n)}
    !rows = !pdev.tensor<?x4xf32, @m, varying [data]>
    !weights = !pdev.variable<!pdev.tensor<4x4xf32, @m>>
    !local = !pdev.variable<tensor<4x4xf32>>
    func.func @main(%x: !rows, %w: !weights) {{
      pdev.replicate @m(%x, %w) : (!rows, !weights) -> ()
          body(%a: tensor<?x4xf32>, %v: !local) {{
        %old = pdev.read_variable %v : !local
        %zero = arith.constant dense<0.0> : tensor<4x4xf32>
        %y = linalg.matmul ins(%a, %old : tensor<?x4xf32>, tensor<4x4xf32>)
            outs(%a : tensor<?x4xf32>) -> tensor<?x4xf32>
        %g = linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (k, i)>,
            affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]
            ins(%a, %y : tensor<?x4xf32>, tensor<?x4xf32>)
            outs(%zero : tensor<4x4xf32>) -> tensor<4x4xf32>
        %sum = pdev.all_reduce sum %g over [data] : tensor<4x4xf32>
        %new = arith.subf %old, %sum : tensor<4x4xf32>
        pdev.assign_variable %v, %new : !local
      }}
      return
    }}"""
    xs, w = [random((3 + d) % 5, 4, seed=d) for d in range(n)], random(4, 4)
    x = np.vstack(xs)
    check(run(source, xs, w).variables[1], w - x.T @ (x @ w + x), 1e-4)


@sizes
def test_every_collective(n):
    t, d = "tensor<5x3xf32>", "tensor<?x?xf32>"
    types = f"{t}, {d}, {d}, {d}, {t}, {t}, tensor<index>"
    source = f"""
    func.func @main(%x: {t}) -> ({types}) {{
      %0 = pdev.all_reduce max %x : {t}
      %1 = pdev.all_gather %x dim 1 : {t} -> {d}
      %2 = pdev.reduce_scatter sum %x dim 0 : {t} -> {d}
      %3 = pdev.all_to_all %x split 0 concat 1 : {t} -> {d}
      %4 = pdev.permute %x from {list(range(-1, n - 1))} : {t}
      %5 = pdev.broadcast_from %x root {n - 1} : {t}
      %id = pdev.device_id
      %6 = tensor.from_elements %id : tensor<index>
      return %0, %1, %2, %3, %4, %5, %6 : {types}
    }}"""
    xs = [random(5, 3, seed=k) for k in range(n)]
    expected = [
        [np.max(xs, 0)] * n,
        [np.hstack(xs)] * n,
        np.array_split(np.sum(xs, 0), n),
        np.array_split(np.hstack(xs), n),
        [np.zeros((5, 3)), *xs[:-1]],
        [xs[-1]] * n,
        list(range(n)),
    ]
    check(run(source, xs, flags=devices(n)), expected)


def test_axes_and_groups():
    t = "tensor<1xi32>"
    source = f"""{mesh(x=2, y=3)}
    func.func @main(%a: {t}) -> ({t}, {t}, tensor<6xi32>, tensor<2xi32>, index) {{
      %0 = pdev.all_reduce sum %a over [x] : {t}
      %1 = pdev.all_reduce prod %a over [y] : {t}
      %2 = pdev.all_gather %a dim 0 over [y, x] : {t} -> tensor<6xi32>
      %3 = pdev.all_gather %a dim 0 groups [[5, 0], [1, 4], [3, 2]] : {t} -> tensor<2xi32>
      %4 = pdev.device_id over [y]
      return %0, %1, %2, %3, %4 : {t}, {t}, tensor<6xi32>, tensor<2xi32>, index
    }}"""
    actual = run(source, [np.int32([d + 1]) for d in range(6)], flags=REPLICATE)
    assert [np.hstack(result).tolist() for result in actual] == [
        [5, 7, 9] * 2,
        [6] * 3 + [120] * 3,
        [1, 4, 2, 5, 3, 6] * 6,
        [6, 1, 2, 5, 4, 3, 4, 3, 2, 5, 6, 1],
        [0, 1, 2] * 2,
    ]


@pytest.mark.parametrize("key", ["arith.constant 1 : i32", "arith.addi %k, %k : i32"])
def test_keyed_ranks_follow_names_whether_or_not_the_keys_fold(key):
    source = f"""
    func.func @main(%a: tensor<3xi32>, %k: i32) -> (tensor<9xi32>, tensor<3xi32>, tensor<1xi32>) {{
      %n = arith.constant 3 : i32
      %g = {key}
      %0 = pdev.keyed_all_gather %a size %n group %g instance %g : tensor<3xi32> -> tensor<9xi32>
      %1 = pdev.keyed_all_to_all %a size %n group %g instance %n : tensor<3xi32> -> tensor<3xi32>
      %2 = pdev.keyed_reduce_scatter sum %a size %n group %g instance %n
          : tensor<3xi32> -> tensor<1xi32>
      return %0, %1, %2 : tensor<9xi32>, tensor<3xi32>, tensor<1xi32>
    }}"""
    ranked = np.arange(9, dtype=np.int32).reshape(3, 3)
    flags = [*REPLICATE, "--devices", "CPU:10,CPU:0,CPU:2"]
    actual = run(source, list(ranked[[2, 0, 1]]), np.int32(4), flags=flags)
    sums = ranked.sum(0)[[2, 0, 1], None]
    check(actual, [[ranked.ravel()] * 3, list(ranked.T[[2, 0, 1]]), list(sums)])


BRANCHES = """
func.func @main(%x: tensor<2xf32>, %first: i1) -> tensor<2xf32> {{
  %n = arith.constant 3 : i32
  %r = scf.if %first -> tensor<2xf32> {{
    %a = {}
    scf.yield %a : tensor<2xf32>
  }} else {{
    %b = {}
    scf.yield %b : tensor<2xf32>
  }}
  return %r : tensor<2xf32>
}}"""
XS, FIRST = [random(2, seed=d) for d in range(3)], [np.False_, np.True_, np.False_]


def test_the_halves_of_a_keyed_broadcast():
    keys = "size %n group %n instance %n : tensor<2xf32>"
    source = BRANCHES.format(
        f"pdev.keyed_broadcast_send %x {keys}", f"pdev.keyed_broadcast_recv {keys}"
    )
    check(run(source, XS, FIRST, flags=REPLICATE), [[XS[1]] * 3], 0)


def test_a_skipped_collective_fails_instead_of_hanging():
    source = BRANCHES.format(
        "math.exp %x : tensor<2xf32>", "pdev.all_reduce sum %x : tensor<2xf32>"
    )
    assert "CPU:1 has returned" in error(source, XS, FIRST, flags=REPLICATE)


def test_a_failed_check_cancels_the_peers():
    source = """
    func.func @main(%x: tensor<f32>, %ok: i1) -> tensor<f32> {
      %id = pdev.device_id
      pdev.check %ok, "device {} gives up"(%id) : index
      %r = pdev.all_reduce sum %x : tensor<f32>
      return %r : tensor<f32>
    }"""
    message = error(source, np.float32(1), [np.bool_(d != 5) for d in range(8)], flags=REPLICATE)
    assert message == "program.mlir:4:7: error: device 5 gives up (on CPU:5)"


def test_components_of_different_ranks():
    source = """
    func.func @main(%x: tensor<*xf32>) -> (tensor<*xf32>, index) {
      %rank = tensor.rank %x : tensor<*xf32>
      return %x, %rank : tensor<*xf32>, index
    }"""
    xs = [random(), random(2, 3), random(4)]
    check(run(source, xs, flags=REPLICATE), [xs, [0, 2, 1]], 0)


def test_a_device_that_appears_twice():
    source = """
    pdev.mesh @m <x = 3> devices ["CPU:1", "CPU:0", "/device:cpu:1"]
    !p = !pdev.tensor<?xf32, @m, varying [x]>
    func.func @main(%a: tensor<2xf32>, %b: tensor<1xf32>) -> tensor<?xf32> {
      %p = pdev.pack %a, %b, %a : (tensor<2xf32>, tensor<1xf32>, tensor<2xf32>) -> !p
      %q = pdev.replicate @m(%p) : (!p) -> !p body(%x: tensor<?xf32>) {
        %g = pdev.all_gather %x dim 0 : tensor<?xf32> -> tensor<?xf32>
        pdev.yield %g : tensor<?xf32>
      }
      %r:3 = pdev.unpack %q : (!p) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>)
      %s = arith.addf %r#0, %r#2 : tensor<?xf32>
      return %s : tensor<?xf32>
    }"""
    a, b = random(2), random(1)
    check(run(source, a, b), [2 * np.hstack([a, b, a])], 0)


@sizes
def test_ops_on_a_parallel_device(n):
    t = "tensor<3xf32>"
    source = f"""{mesh(x=n)}
    !p = !pdev.tensor<3xf32, @m, varying [x]>
    func.func private @square(%x: {t}) -> {t} {{
      %y = arith.mulf %x, %x : {t}
      return %y : {t}
    }}
    func.func @main(%p: !p, %bias: {t}, %steps: index) -> ({t}, {t}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %x = pdev.to_local %p : !p -> {t}
      %shift = math.exp %bias {{pdev.device = "CPU:{n - 1}"}} : {t}
      %y = scf.for %i = %c0 to %steps step %c1 iter_args(%a = %x) -> {t} {{
        %b = arith.addf %a, %shift : {t}
        scf.yield %b : {t}
      }}
      %z = func.call @square(%y) : ({t}) -> {t}
      %sum = pdev.all_reduce sum %z : {t}
      %root = math.sqrt %sum {{pdev.device = "CPU:0"}} : {t}
      %scaled = arith.divf %z, %root {{pdev.device = @m}} : {t}
      return %root, %scaled : {t}, {t}
    }}"""
    xs, bias = [random(3, seed=d) for d in range(n)], random(3, seed=9)
    z = (np.array(xs) + 2 * np.exp(bias)) ** 2
    check(run(source, xs, bias, np.int64(2)), [np.sqrt(z.sum(0)), list(z / np.sqrt(z.sum(0)))])
