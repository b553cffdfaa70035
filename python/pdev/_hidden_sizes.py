# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Notices when a trace would differ because we have left a size unknown.

TensorFlow shows such a size as None, so `if x.shape[1] == 7` would silently take the wrong branch.
TensorFlow and Keras are written for that. Other code may not be.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from pdev._program import NeedsSizesError


class _WatchedShape:
    """Gives its rank and its known sizes. Any other use is a read of an unknown one."""

    def __init__(self, shape: Any, reads: list[bool]) -> None:
        self._shape, self._reads = shape, reads
        self.rank = self.ndims = shape.rank

    def _refuse(self, *_: Any) -> Any:
        # The user's code may catch the exception.
        self._reads.append(True)
        raise NeedsSizesError

    __getattr__ = __eq__ = __ne__ = __repr__ = _refuse

    def __len__(self) -> int:
        return len(self._shape)

    def __getitem__(self, index: Any) -> Any:
        part = self._shape[index]
        if isinstance(index, slice) and not part.is_fully_defined():
            return _WatchedShape(part, self._reads)
        return self._refuse() if part is None else part


#: By thread.
_reads: dict[int, list[bool]] = {}
_lock = threading.Lock()
_SHAPE = tf.Tensor.shape
#: Functions that hand a static shape to their caller, and what autograph calls those through.
_RELAYS = "get_shape", "int_shape", "_call_unconverted", "converted_call"
_LIBRARIES = "tensorflow", "keras", "tf_keras", "pdev"


def _get_shape(tensor: Any) -> Any:
    shape, reads = _SHAPE.fget(tensor), _reads.get(threading.get_ident())
    if reads is None or shape.is_fully_defined():
        return shape
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_name in _RELAYS:
        frame = frame.f_back
    is_library = str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES
    return shape if is_library else _WatchedShape(shape, reads)


@contextmanager
def refusing_reads_of_unknown_sizes() -> Iterator[None]:
    thread = threading.get_ident()
    with _lock:
        reads = _reads[thread] = []
        tf.Tensor.shape = property(_get_shape)
    try:
        yield
    finally:
        with _lock:
            del _reads[thread]
            if not _reads:
                tf.Tensor.shape = _SHAPE
    if reads:
        raise NeedsSizesError
