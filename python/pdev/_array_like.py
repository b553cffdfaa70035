# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""NumPy's operators and methods, for whatever gives an array. They all give NumPy's arrays."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

#: Those of `np.ndarray` that change nothing.
_ATTRIBUTES = {
    *("T", "all", "any", "argmax", "argmin", "argsort", "astype", "clip", "cumsum", "dot"),
    *("flatten", "item", "max", "mean", "min", "nonzero", "prod", "ravel", "reshape", "round"),
    *("squeeze", "std", "sum", "tolist", "transpose", "var"),
}
_UNARY = "abs", "neg", "pos", "invert"
_COMPARISONS = "lt", "le", "eq", "ne", "ge", "gt"
_ARITHMETIC = (
    *("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "divmod", "pow"),
    *("and", "or", "xor", "lshift", "rshift"),
)


class ArrayLike:
    __slots__ = ()

    @property
    def shape(self) -> tuple[int | None, ...] | None:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return np.asarray(self).ndim if self.shape is None else len(self.shape)

    @property
    def size(self) -> int:
        return np.asarray(self).size

    def __getattr__(self, name: str) -> Any:
        if name not in _ATTRIBUTES:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(np.asarray(self), name)

    def __len__(self) -> int:
        first = (self.shape or [None])[0]
        return len(np.asarray(self)) if first is None else first

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __contains__(self, value: Any) -> bool:
        return value in np.asarray(self)

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __int__(self) -> int:
        return int(np.asarray(self).item())

    def __float__(self) -> float:
        return float(np.asarray(self).item())

    def __index__(self) -> int:
        return operator.index(np.asarray(self))

    def __round__(self, digits: int | None = None) -> Any:
        return round(np.asarray(self).item(), digits)

    __hash__ = object.__hash__


def _delegate(name: str) -> Callable[..., Any]:
    return lambda self, *others: getattr(np.asarray(self), name)(*others)


# With no `__iadd__` and its like, `x += 1` makes a new array.
for _name in (*_UNARY, *_COMPARISONS, *_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC)):
    setattr(ArrayLike, f"__{_name}__", _delegate(f"__{_name}__"))
