# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Values on devices, and their exchange with other libraries."""

import contextlib
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pdev import _dtypes, _native
from pdev._array_like import ArrayLike
from pdev._runtime import DeviceLike, Runtime, get_runtime

_DLPACK_HOST = (1, 0)
_DLPACK_GPUS = {"GPU": 2, "SIMGPU": 12}


class Tensor(ArrayLike):
    """A value that never changes.

    On a `ParallelDevice`, each component has its own. From a `Mesh`, it is one value in pieces.
    """

    __slots__ = ("_handle", "_type")

    def __init__(self, handle: _native.Tensor) -> None:
        """Not for users: see `pdev.tensor` and `ParallelDevice.pack`."""
        self._handle = handle
        self._type: str | None = None

    def _get_type(self) -> str:
        if self._type is None:
            self._type = self._handle.type
        return self._type

    def _read(self) -> _native.Tensor:
        return self._handle

    @property
    def shape(self) -> tuple[int | None, ...] | None:
        """A size, or the rank, is None where the components differ."""
        return self._handle.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtypes.to_numpy(self._handle.element_type)

    @property
    def device(self) -> str:
        return self._handle.device.name

    @property
    def components(self) -> list["Tensor"]:
        """What each device of a parallel device or a mesh holds."""
        return [Tensor(handle) for handle in self._read().unpack()]

    def gather(self) -> "Tensor":
        """In a cluster, where every task must call it: the value in this process."""
        return tensor(self, "CPU:0")

    def numpy(self) -> NDArray[Any]:
        """A copy. `np.asarray` gives a read-only view instead."""
        return np.array(self.__array__())

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> NDArray[Any]:
        is_on_gpu = self.__dlpack_device__() != _DLPACK_HOST
        if is_on_gpu and copy is False:
            raise ValueError("a GPU's tensor needs a copy")
        if is_on_gpu or not _dtypes.is_native(self._handle.element_type) or _NUMPY_LACKS_DLPACK_1:
            shape = [size or 0 for size in self.shape or ()]
            data = self._read().to_bytes(math.prod(shape) * self.dtype.itemsize)
            array = np.frombuffer(data, self.dtype).reshape(shape)
        else:
            array = np.from_dlpack(self)
        if copy is False and dtype is not None and np.dtype(dtype) != array.dtype:
            raise ValueError("another element type needs a copy")
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        # A GPU has no work pending on a tensor, so its consumer's stream does not matter.
        own = self.__dlpack_device__()
        if dl_device == _DLPACK_HOST != own and copy is not False:
            return tensor(self.__array__()).__dlpack__(max_version=max_version, copy=copy)
        if dl_device not in (None, own) or (stream is not None and own == _DLPACK_HOST):
            raise BufferError(f"a tensor on {self.device} cannot be exported that way")
        handle = self._read()
        if copy is False and (handle is not self._handle or handle.is_global):
            raise BufferError("a variable, or a tensor in pieces, is exported as a copy")
        is_versioned = max_version is not None and max_version[0] >= 1
        if copy and not is_versioned:
            handle = handle.create_variable()
        return handle.to_capsule(is_versioned, bool(copy))

    def __dlpack_device__(self) -> tuple[int, int]:
        device = self._handle.device
        while len(device.components) == 1:
            (device,) = device.components
        kind, index = device.name.rsplit(":", 2)[1:]
        return (_DLPACK_GPUS[kind], int(index)) if kind in _DLPACK_GPUS else _DLPACK_HOST

    def __format__(self, specification: str) -> str:
        return format(self.__array__().item(), specification) if specification else repr(self)

    def __repr__(self) -> str:
        prefix = "variable " if isinstance(self, Variable) else ""
        return f"<pdev {prefix}{self._read().describe()}>"

    def __reduce__(self) -> Any:
        raise TypeError("a tensor is on its devices, and cannot be pickled; use np.asarray first")


_NUMPY_LACKS_DLPACK_1 = np.lib.NumpyVersion(np.__version__) < "2.1.0"


class Variable(Tensor):
    """Storage that an MLIR program updates in place. It stays on its devices between calls."""

    __slots__ = ("_runtime",)

    def __init__(self, value: Any, device: DeviceLike | None = None) -> None:
        self._runtime = get_runtime()
        super().__init__(tensor(value, device, copy=False)._handle.create_variable())

    def _read(self) -> _native.Tensor:
        with self._runtime.variable_lock:
            return self._handle.read()

    def assign(self, value: Any) -> None:
        with self._runtime.variable_lock:
            self._handle.assign(to_handle(value, self._runtime, self._handle.element_type))


def is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__array__")


def holds_arrays(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(is_array(x) or holds_arrays(x) for x in value)


def _from_python(value: Any, element_type: int | None) -> NDArray[Any]:
    """Python's numbers have 32 bits, as in TensorFlow."""
    array = np.asarray(value)
    if element_type is not None:
        dtype = _dtypes.to_numpy(element_type)
        if array.dtype.kind != "f" or dtype.kind not in "biu":
            return np.asarray(value, dtype)
    if holds_arrays(value):
        return array
    if array.dtype == np.float64:
        return array.astype(np.float32)
    if array.dtype == np.int64 and np.array_equal(array, array.astype(np.int32)):
        return array.astype(np.int32)
    return array


def _export(value: Any, **options: Any) -> Any:
    try:
        return value.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        return value.__dlpack__(**options)


def _export_from_gpu(value: Any, index: int) -> Any:
    # TensorFlow takes no stream, and waits for the GPU itself.
    if hasattr(getattr(value, "dtype", None), "as_numpy_dtype"):
        return _export(value)
    torch = sys.modules.get("torch")
    # PyTorch exports only from its current device.
    with torch.cuda.device(index) if torch and torch.is_tensor(value) else contextlib.nullcontext():
        # Ours waits for this stream, CUDA's legacy default one.
        return _export(value, stream=1)


def _import(value: Any, runtime: Runtime) -> _native.Tensor:
    """It stays in the memory that it is in."""
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack_device__"):
        memory, index = value.__dlpack_device__()
        for kind in (kind for kind, number in _DLPACK_GPUS.items() if number == memory):
            return runtime.find(f"{kind}:{index}").from_capsule(_export_from_gpu(value, index))
    return runtime.host.from_capsule(_export(value))


def to_handle(value: Any, runtime: Runtime, element_type: int | None = None) -> _native.Tensor:
    """Takes in what is not on a device yet. `element_type` is for Python's numbers."""
    if isinstance(value, Tensor):
        return value._handle
    if not is_array(value):
        value = _from_python(value, element_type)
    if hasattr(getattr(value, "dtype", None), "as_numpy_dtype"):
        # TensorFlow aborts the process when it is asked to export strings.
        _dtypes.to_number(value.dtype)
    # An array of JAX's that is on several devices has no one buffer, and it exports no nibbles.
    is_spread = len(getattr(getattr(value, "sharding", None), "device_set", ())) > 1
    has_nibbles = getattr(getattr(value, "dtype", None), "name", "") in _dtypes.SUB_BYTE
    if hasattr(value, "__dlpack__") and not is_spread and not has_nibbles:
        try:
            return _import(value, runtime)
        except BufferError:
            # NumPy exports neither the types of ml_dtypes nor another byte order.
            if not isinstance(value, np.ndarray):
                raise
    array = np.asarray(value)
    number = _dtypes.to_number(array.dtype)
    data = array.astype(array.dtype.newbyteorder("="), copy=False).tobytes()
    return runtime.host.create_tensor(number, array.shape, data)


def detach(handle: _native.Tensor, source: Any, copy: bool | None) -> _native.Tensor:
    """By default it copies what is not from a `Tensor`, since its owner may change it."""
    if copy or (copy is None and not isinstance(source, Tensor)):
        return (
            handle.create_variable().read() if handle.is_global else handle.copy_to(handle.device)
        )
    return handle


def take_in(value: Any, runtime: Runtime, copy: bool | None) -> _native.Tensor:
    handle = value._read() if isinstance(value, Tensor) else to_handle(value, runtime)
    return detach(handle, value, copy)


def tensor(value: Any, device: DeviceLike | None = None, *, copy: bool | None = None) -> Tensor:
    """Puts a value on `device`, by default where it is; on a parallel one, on each component.

    An array is copied. With `copy=False` it is shared where its layout allows, and must not change
    while the tensor lives. `copy=True` copies a `Tensor` too.
    """
    runtime = get_runtime()
    handle = take_in(value, runtime, copy)
    return Tensor(handle if device is None else handle.broadcast(runtime.find(device)))


def from_dlpack(value: Any) -> Tensor:
    """Shares the memory of an array where its layout allows. The array must then not change."""
    if not hasattr(value, "__dlpack__"):
        raise TypeError(f"expected an array with __dlpack__, but got {type(value).__name__}")
    return tensor(value, copy=False)
