# RUN: %pytest %s
"""A layout counts the same, wherever the program has it from."""

import subprocess

import numpy as np
import pytest
from pdtest import error, mesh, random
from shardtest import split

X, W = random(8, 6), random(6, 10)
RELAYOUT = '"tf.Relayout"(%x) <{{layout = "sharding_specs:{}, mesh:|a=2,b=2|0,1,2,3|0,1,2,3|{}"}}>'
CPUS = ",".join(f"/job:localhost/replica:0/task:0/device:CPU:{i}" for i in range(4))
T = "tensor<8x6xf32>"


def product(first, header=""):
    return f"""{header}
    func.func @main(%x: {T}, %w: tensor<6x10xf32>) -> tensor<8x10xf32> {{
      {first}
      %r = "tf.MatMul"(%y, %w) : ({T}, tensor<6x10xf32>) -> tensor<8x10xf32>
      return %r : tensor<8x10xf32>
    }}"""


def xla(hexadecimal):
    escaped = "".join(f"\\{byte:02X}" for byte in bytes.fromhex(hexadecimal))
    return product(f'%y = "tf.XlaSharding"(%x) <{{sharding = "{escaped}"}}> : ({T}) -> {T}')


def upstream(axes):
    first = f"""%s = shard.sharding @grid split_axes = {axes} : !shard.sharding
      %y = shard.shard %x to %s : {T}"""
    return product(first, "shard.grid @grid(shape = 2x2)")


@pytest.mark.parametrize(
    "source, layout",
    [
        (product(f"%y = pdev.constrain %x to <[[b], [a]]> on @m : {T}", mesh(a=2, b=2)), "[b, a]"),
        (product(f"%y = {RELAYOUT.format('b,a', CPUS)} : ({T}) -> {T}"), "[b, a]"),
        (upstream([[1], [0]]), "[axis1, axis0]"),
        # Tiles of 2x2, on the devices 0, 2, 1, 3.
        (xla("0803 1a020202 220400020103"), "[axis1, axis0]"),
        # The same, as a transposed iota.
        (xla("0803 1a020202 4a020202 52020100"), "[axis1, axis0]"),
    ],
    ids=["constraint", "relayout", "shard", "xla", "xla-iota"],
)
def test_an_annotation_alone_splits_the_work(source, layout):
    report = split(source, [X, W], [], X @ W)
    assert report.layouts("arguments")[0] == layout and report.kinds == ["all_reduce"]
    assert report["flops_per_device"] == [2 * 8 * 6 * 10 / 4] * 4


def test_parallel_types():
    source = f"""{mesh(a=2)}
    !rows = !pdev.tensor<8x6xf32, @m, split [[a], []]>
    !columns = !pdev.tensor<8x6xf32, @m, split [[], [a]]>
    func.func @main(%p: !rows) -> !columns {{
      %x = pdev.assemble %p : !rows -> {T}
      %y = math.exp %x : {T}
      %q = pdev.distribute %y : {T} -> !columns
      return %q : !columns
    }}"""
    assert split(source, [X], ["--mesh", "a=2"], np.exp(X)).kinds == ["all_to_all"]


def test_annotations_carry_over_to_the_mesh_of_the_flag():
    report = split(xla("0803 1a020401 220400010203"), [X, W], ["--mesh", "data=4"], X @ W)
    assert report.layouts("arguments")[0] == "[data, _]"


@pytest.mark.parametrize("axes, layout", [([[0], []], "[d, _]"), ([[], [1, 2]], "[_, m]")])
def test_axes_carry_over_by_the_positions_of_their_devices(axes, layout):
    source = upstream(axes).replace("2x2", "2x2x2")
    assert split(source, [X, W], ["--mesh", "d=2,m=4"], X @ W).layouts("arguments")[0] == layout


def test_an_annotation_on_a_dynamic_size_is_a_warning():
    source = upstream([[0], []]).replace("8x", "?x")
    command = ["pd-compile", "-", "--report", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    assert "is dynamic, so it stays whole" in done.stderr


@pytest.mark.parametrize(
    "source, flags, message",
    [
        (xla("0803 1a09"), [], "malformed sharding"),
        (xla("0803 1a0102"), [], "does not tile"),
        (product(f"%y = {RELAYOUT.format('c,a', CPUS)} : ({T}) -> {T}"), [], "malformed layout"),
        (xla(""), ["--mesh", "x=2", "--shard", "0=y,_"], 'names axis "y"'),
        (xla(""), ["--mesh", "x=2", "--shard", "0=x,x"], "twice"),
        (xla(""), ["--mesh", "x=2", "--shard", "2=x,_"], "the function has 2"),
        (xla(""), ["--mesh", "x=2", "--devices", "CPU:0"], "--devices lists 1"),
        (xla(""), ["--shard", "0=x,_"], "needs a mesh"),
    ],
    ids=range(8),
)
def test_bad_layouts(source, flags, message):
    assert message in error(source, X, W, flags=flags)
