"""Memory follows what is in use, and not what has been."""

import gc
import mmap
from pathlib import Path

import numpy as np
import pdev
import pytest
import tensorflow as tf

MB = 1 << 20
# Its arena holds a square of the number of rows.
GRAM = """!x = tensor<?x4xf32>
func.func @main(%x: !x) -> !x {
  %s = "tf.MatMul"(%x, %x) <{transpose_b = true}> : (!x, !x) -> tensor<?x?xf32>
  %t = "tf.MatMul"(%s, %x) <{transpose_a = true}> : (tensor<?x?xf32>, !x) -> !x
  return %t : !x
}"""
PRODUCT = """!x = tensor<4x4096xf32>
!w = tensor<4096x2048xf32>
!y = tensor<4x2048xf32>
func.func @main(%x: !x, %v: !pdev.variable<!w>) -> !y {
  %w = pdev.read_variable %v : !pdev.variable<!w>
  %zero = arith.constant dense<0.0> : !y
  %y = linalg.matmul ins(%x, %w : !x, !w) outs(%zero : !y) -> !y
  return %y : !y
}"""


def get_resident():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.fixture(autouse=True)
def _new_context():
    pdev.configure()


def test_programs_share_their_working_memory_and_return_it():
    start = get_resident()
    gram = pdev.Mesh(d=2).shard(GRAM, {0: ("d",)})
    for rows in range(4000, 4006):
        assert np.asarray(gram(np.ones((rows, 4), np.float32)))[0, 0] == 4 * rows
    assert 40 * MB < get_resident() - start < 150 * MB
    del gram
    assert get_resident() - start < 20 * MB


def test_few_programs_stay_loaded(monkeypatch):
    monkeypatch.setattr(pdev._dispatch, "_MOST_LOADED", 3)

    def count_loaded():
        gc.collect()
        lines = Path("/proc/self/maps").read_text().splitlines()
        return len({line.split()[4] for line in lines if "pdev-program" in line})

    start, gram = count_loaded(), pdev.Mesh(d=1).shard(GRAM)
    for rows in range(1, 7):
        gram(pdev.tensor(np.ones((rows, 4), np.float32)))
    assert count_loaded() - start == 3


@pytest.mark.parametrize("make", [tf.Variable, tf.constant])
@pytest.mark.parametrize("heights, copies", [([1], 0), ([1, 2, 30], 1)])
def test_all_programs_share_a_weight_and_one_packed_copy(make, heights, copies):
    weight = make(tf.fill((4096, 4096), 1.0))
    pdev.Mesh(d=1).shard(lambda x: x + 1)(np.float32(1))
    start = get_resident()
    functions = {d: pdev.Mesh(d=d).shard(lambda x: x @ weight, {0: ("d",)}) for d in (2, 3)}
    for devices, function in functions.items():
        for rows in heights:
            assert np.asarray(function(np.ones((devices * rows, 4096), np.float32)))[0, 0] == 4096
    assert get_resident() - start < (32 + 64 * copies) * MB


def test_devices_share_a_variable_that_they_only_read():
    ones = np.ones((4096, 2048), np.float32)
    product = pdev.Mesh(d=4).shard(PRODUCT, {0: ("d",)})
    start, weight = get_resident(), pdev.Variable(ones)
    for factor in 1, 2:
        weight.assign(ones * factor)
        assert np.asarray(product(ones.T[:4], weight))[3, 0] == 4096 * factor
    # Unloading a program also frees what the devices keep for reuse.
    del product
    assert get_resident() - start < 1.5 * ones.nbytes


@pytest.mark.parametrize("is_replicated", [False, True])
def test_only_tensorflows_copy_outlives_the_functions(is_replicated):
    weight = tf.Variable(tf.fill((4096, 4096), 1.0))
    # On some CPUs TensorFlow never returns the first value's memory, so it is kept on all.
    first = weight.read_value()
    start = get_resident() + first.shape.num_elements() * 4
    group = pdev.ParallelDevice(["CPU:0", "CPU:1"]) if is_replicated else pdev.Mesh(d=2)
    step = (group.replicate if is_replicated else group.shard)(
        lambda: weight.assign(weight * 2)[0, 0]
    )
    step(), step()
    assert get_resident() - start > 60 * MB
    del step, group
    assert get_resident() - start < 32 * MB
    assert weight[0, 0] == 4
