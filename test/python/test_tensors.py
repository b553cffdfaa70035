import collections
import gc
import sys
import weakref

import ml_dtypes
import numpy as np
import pdev
import pytest
from programs import ADD

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


def round_trip(device, value):
    return device.unpack(device.pack([value, value], copy=False))[1]


class Legacy:
    """A producer, and for NumPy an exporter, from before DLPack 1.0."""

    def __init__(self, value):
        self.value = value

    def __dlpack__(self, stream=None):
        return self.value.__dlpack__()

    def __dlpack_device__(self):
        return 1, 0


@pytest.mark.parametrize("dtype", [*"?bhiqBHIQefd", ">f4", ml_dtypes.bfloat16])
def test_element_types(device, dtype):
    value = (GRID % 5).astype(dtype)
    back = round_trip(device, value)
    assert (back.shape, back.dtype.name) == (value.shape, value.dtype.name)
    np.testing.assert_array_equal(np.asarray(back), value)


@pytest.mark.parametrize(
    "value, is_shared",
    [
        (GRID, True),
        (GRID[1:3], True),
        (GRID[None, 2, :, None], True),
        (np.broadcast_to(GRID[0], (1, 6)), True),
        (GRID[1, 2, ...], True),
        (GRID.T, False),
        (GRID[::-1, ::-2], False),
        (np.broadcast_to(GRID[0], (3, 6)), False),
        (GRID[:0], False),
        (np.frombuffer(b"x" + GRID.tobytes(), np.float32, offset=1), False),
        (np.ones(3, "f4, i1")["f0"], False),
    ],
)
def test_layouts(device, value, is_shared):
    for convert in np.asarray, np.from_dlpack:
        back = convert(round_trip(device, value))
        np.testing.assert_array_equal(back, value, strict=True)
        assert np.shares_memory(back, value) == is_shared


def test_a_tensor_outlasts_changes_to_its_array(device):
    value = GRID[0].copy()
    add = pdev.Mesh(d=2).shard(ADD, layouts={0: ("d",)})
    shared = [
        pdev.from_dlpack(value),
        pdev.tensor(value, copy=False),
        add.place(value, value, copy=False)[0],
    ]
    copies = [
        pdev.tensor(value),
        pdev.tensor(value, "CPU:1"),
        pdev.tensor(value, device).components[1],
        device.pack([value, value]).components[1],
        device.broadcast(value).components[1],
        device.unpack(value)[1],
        pdev.Variable(value),
        pdev.op("Identity", value),
        *add.place(value, value),
        *(pdev.tensor(x, copy=True) for x in shared),
    ]
    value[:] = -1
    assert [np.asarray(x).tolist() for x in copies] == [GRID[0].tolist()] * len(copies)
    assert [np.asarray(x).tolist() for x in shared] == [[-1] * 6] * len(shared)


def test_an_array_cannot_change_its_tensor(device):
    first, _ = device.unpack(device.pack([GRID, GRID]))
    for copy in first.numpy(), np.array(first), np.from_dlpack(first, copy=True):
        copy[:] = 1
    assert not np.asarray(first).flags.writeable
    np.testing.assert_array_equal(first, GRID)


def test_the_legacy_protocol(device):
    back = np.from_dlpack(Legacy(round_trip(device, Legacy(GRID))))
    assert np.shares_memory(back, GRID)


def test_an_array_is_released_once_after_its_last_use(device):
    value = GRID.copy()
    count, alive = sys.getrefcount(value), weakref.ref(value)
    back = round_trip(device, value)
    for version in None, (1, 0):
        back.__dlpack__(max_version=version)
    view = np.from_dlpack(back)
    del back
    assert sys.getrefcount(value) == count + 1
    del value, view
    gc.collect()
    assert alive() is None


def test_nests(device):
    pair = collections.namedtuple("Pair", "x y")
    packed = device.pack(
        [{"a": [1, 2.5], "b": pair(GRID, None)}, {"b": pair(GRID[:1], None), "a": [3, 4.5]}]
    )
    assert [x.dtype for x in packed["a"]] == [np.int32, np.float32]
    assert packed["b"].x.shape == (None, 6) and packed["b"].x.device == device.name
    _, second = device.unpack(packed)
    assert (int(second["a"][0]), f"{second['a'][1]:.2f}", second["b"].y) == (3, "4.50", None)
    assert second["b"].x.device == device.components[1]


def test_nested_devices(device):
    outer = pdev.ParallelDevice([device, "CPU:0"])
    inner, single = outer.unpack(outer.op("AddV2", outer.pack([device.device_ids, 5]), 10))
    assert [int(x) for x in [*device.unpack(inner), single]] == [10, 11, 15]
    assert repr(outer.device_ids).endswith("{CPU:0: 0, CPU:1: 0, CPU:0: 1}>")


@pytest.mark.parametrize(
    "action, error, message",
    [
        (lambda d: d.pack([1]), ValueError, "each of 2 components"),
        (lambda d: d.pack([[1], 2]), ValueError, "nested differently"),
        (lambda d: d.pack([1, 2.0]), ValueError, "different element types"),
        (lambda d: d.pack(["a", "b"]), TypeError, "cannot hold"),
        (lambda d: d.pack([np.longdouble(1)] * 2), TypeError, "cannot hold"),
        (lambda d: np.asarray(d.device_ids), pdev.InvalidArgumentError, "unpack it first"),
        (lambda d: pdev.ParallelDevice(["TPU:0"]), pdev.NotFoundError, "unknown device"),
        (lambda d: pdev.ParallelDevice("CPU:0"), TypeError, "a list of devices"),
        (lambda d: pdev.ParallelDevice([d], d.name), ValueError, "already exists"),
        (lambda d: d.__enter__(), TypeError, "replicate"),
    ],
)
def test_mistakes(device, action, error, message):
    with pytest.raises(error, match=message):
        action(device)


def test_a_logging_device(capfd):
    name = pdev.add_logging_device("CPU:1")
    assert name in pdev.list_devices()
    assert float(pdev.op("Neg", 2.0, device=name)) == -2
    assert "execute as device 0" in capfd.readouterr().err
