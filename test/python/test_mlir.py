import pickle
import subprocess

import numpy as np
import pdev
import pytest
from programs import ACCUMULATE, ADD, HALVE, STEP

X = np.float32([1, 2, 3])


def values(device, tensor):
    return [np.asarray(x).tolist() for x in device.unpack(tensor)]


def test_text_and_paths_with_any_shapes(device, tmp_path):
    path = tmp_path / "añadir dos.mlir"
    path.write_text(ADD)
    for source in ADD, path, str(path), pdev.load(path):
        add = device.replicate(source)
        for size in 3, 1, 3:
            x = device.pack([X[:size], X[1:]])
            assert values(device, add(x, x)) == [[2, 4, 6][:size], [4, 6]]
        assert values(device, add(X, [1.0, 1.0, 1.0])) == [[2, 3, 4]] * 2


def test_a_compiled_file(device, tmp_path):
    path = tmp_path / "halve.pdx"
    command = ["pd-compile", "-", "--replicate", "--devices", "CPU:0,CPU:1", "-o", path]
    subprocess.run(command, input=HALVE, text=True, check=True)
    halve = pdev.load(path)
    result = halve(device.pack([3.0, 5.0]))
    assert result.device == device.name and values(device, result) == [0.75, 0.625]
    assert [float(x) for x in halve(7).components] == [0.875] * 2
    moved = pdev.load(path, devices=["CPU:2", "CPU:2"])(1)
    assert moved.components[0].device.endswith("CPU:2")
    with pytest.raises(pdev.InvalidArgumentError, match="must be tensor<f32>"):
        halve(X)
    with pytest.raises(ValueError, match="needs source"):
        halve.report()
    with pytest.raises(ValueError, match="compiled for 2 devices"):
        pdev.ParallelDevice(["CPU:0"]).replicate(path)


def test_variables(device):
    total = pdev.Variable(X)
    accumulate = pdev.Mesh(m=2).shard(ACCUMULATE, {1: ("m",)})
    accumulate(X, total)
    np.testing.assert_array_equal(accumulate(X, total), 2 * X)
    assert [x.shape for x in total.components] == [(2,), (1,)]
    total.assign([0, 0, 1])
    device.replicate(ACCUMULATE)(device.pack([X, -X]), total)
    assert values(device, total) == [[1, 2, 4], [-1, -2, -2]]
    with pytest.raises(TypeError, match="pass a pdev.Variable"):
        accumulate(X, X)


def test_results_change_their_layout_as_needed(device):
    halves = pdev.Mesh(m=2).shard(ADD, {0: ("m",)})
    thirds = pdev.Mesh(a=3, b=1).shard(ADD, {0: [("a", "b")]})
    x, y = halves.place(X, X, copy=False)
    assert np.shares_memory(np.asarray(x.components[1]), X)
    result = thirds(halves(x, y), X)
    np.testing.assert_array_equal(result, 3 * X)
    assert values(device, device.replicate(ADD)(result, X)) == [[4, 8, 12]] * 2
    np.testing.assert_array_equal(pdev.op("Neg", result), -3 * X)


def test_the_report():
    add = pdev.Mesh(**{"<m>": 2}).shard(ADD, {0: ("<m>",)})
    report = add.report(X, X)
    assert report.data["flops_per_device"] == [2, 1]
    assert "argument 0: tensor<3xf32> [<m>]" in repr(report)
    assert "<m>" not in report._repr_html_() and "[&lt;m&gt;]" in report._repr_html_()
    assert add.report() == report


def test_errors_carry_their_location(device, tmp_path):
    path = tmp_path / "bad.mlir"
    path.write_text(ADD.replace("%a, %b", "%a, %d"))
    with pytest.raises(pdev.InvalidArgumentError, match="undeclared SSA value") as caught:
        device.replicate(path)(X, X)
    assert pickle.loads(pickle.dumps(caught.value)).location == f"{path}:2:23"
    with pytest.raises(FileNotFoundError):
        device.replicate(tmp_path / "absent.mlir")
    with pytest.raises(ValueError, match="no axis 'x'"):
        pdev.Mesh(m=2).shard(ADD, {0: ("x",)})
    with pytest.raises(ValueError, match="no such tensor"):
        pdev.Mesh(m=2).shard(ADD, {2: ("m",)})(X, X)


def test_warnings(device):
    placed = ADD.replace("%b :", '%b {pdev.device = "CPU:1"} :')
    with pytest.warns(pdev.CompilerWarning, match="<stdin>:2"):
        device.replicate(placed)(X, X)
    with pytest.raises(pdev.InvalidArgumentError):
        device.replicate(placed, strict=True)(X, X)


def test_a_timeout(device):
    halve = device.replicate(HALVE, timeout=0.5)
    with pytest.raises(TimeoutError):
        halve(device.pack([1.0, np.inf]))
    assert values(device, halve(2.0)) == [0.5, 0.5]


@pytest.mark.parametrize("kind", ["CPU", "SIMGPU"])
def test_a_failed_step_changes_no_variable(kind):
    device = pdev.ParallelDevice([f"{kind}:0", f"{kind}:1"])
    step = device.replicate(STEP, timeout=1)
    state = [pdev.Variable(np.int32([0, 0]), device) for _ in range(2)]
    ones = np.int32([1, 1])
    step(ones, 1, *state)
    with pytest.raises(pdev.FailedCheckError, match="zero"):
        step(device.pack([ones, ones - 1]), 3, *state)
    with pytest.raises(pdev.DeadlineExceededError):
        step(ones, device.pack([3, 2**31 - 1]), *state)
    assert [np.asarray(x).tolist() for v in state for x in v.components] == [[1, 1]] * 4


def test_all_shapes_share_a_programs_own_variables():
    draw = """func.func @main(%x: tensor<?xf32>) -> tensor<2xf32> {
      %size = arith.constant dense<2> : tensor<1xi32>
      %y = "tf.RandomUniform"(%size) <{seed = 1 : i64, seed2 = 2 : i64}>
          : (tensor<1xi32>) -> tensor<2xf32>
      return %y : tensor<2xf32>
    }"""

    def run(*sizes):
        function = pdev.Mesh(d=2).shard(draw)
        return [np.asarray(function(np.zeros(size, np.float32))).tolist() for size in sizes]

    first, second, third = run(1, 2, 1)
    assert first != second != third and [first, second, third] == run(1, 1, 1)
