# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Takes nested lists, tuples, dictionaries and pytrees apart, and puts them together again."""

import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

# None for a leaf. Otherwise the container's type, its keys if it is a mapping, and its items.
Structure = tuple[Callable[..., Any], tuple[Any, ...] | None, tuple["Structure", ...]] | None


@dataclass(frozen=True)
class _PytreeNode:
    """Builds a container that is registered with JAX, as `dict` builds a dictionary."""

    definition: Any

    def __call__(self, pairs: Iterable[tuple[Any, Any]]) -> Any:
        return self.definition.unflatten([item for _, item in pairs])


def _split_pytree(node: Any) -> tuple[_PytreeNode, tuple[Any, ...], list[Any]] | None:
    tree_util = sys.modules.get("jax.tree_util")
    if not tree_util or node is None or tree_util.all_leaves([node]):
        return None
    pairs, definition = tree_util.tree_flatten_with_path(node, lambda x: x is not node)
    keys = [getattr(key, "key", getattr(key, "name", i)) for i, ((key,), _) in enumerate(pairs)]
    return _PytreeNode(definition), tuple(keys), [item for _, item in pairs]


def _visit(item: Any, leaves: list[Any]) -> Structure:
    # Subclasses, such as those with which Keras tracks its lists, come back plain.
    kind: Callable[..., Any]
    keys = None
    if isinstance(item, tuple):
        kind = type(item) if hasattr(item, "_fields") else tuple
    elif isinstance(item, list):
        kind = list
    elif not isinstance(item, dict) and (node := _split_pytree(item)):
        kind, keys, item = node
    elif isinstance(item, Mapping):
        kind = OrderedDict if isinstance(item, OrderedDict) else dict
        keys, item = tuple(item), item.values()
    else:
        leaves.append(item)
        return None
    return kind, keys, tuple([_visit(part, leaves) for part in item])


def flatten(value: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _visit(value, leaves)


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, parts = structure
    items = [_build(part, leaves) for part in parts]
    if keys is not None:
        return kind(zip(keys, items, strict=True))
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def unflatten(structure: Structure, leaves: Sequence[Any]) -> Any:
    return _build(structure, iter(leaves))


def _find_paths(structure: Structure, path: str) -> Iterator[str]:
    if structure is None:
        yield path
        return
    _, keys, parts = structure
    for key, part in zip(keys or range(len(parts)), parts, strict=True):
        yield from _find_paths(part, f"{path}[{key!r}]")


def get_paths(value: Any) -> list[str]:
    """For each leaf, the subscripts that lead to it."""
    return list(_find_paths(flatten(value)[1], ""))


def flatten_like(structure: Structure, value: Any) -> list[Any] | None:
    """The leaves in the order of `structure`, or None if `value` is nested differently."""
    if structure is None:
        return None if isinstance(value, Mapping | tuple | list) else [value]
    _, keys, parts = structure
    if keys is not None and isinstance(value, Mapping) and set(keys) == set(value):
        items = [value[key] for key in keys]
    elif keys is None and isinstance(value, tuple | list) and len(value) == len(parts):
        items = list(value)
    else:
        return None
    leaves: list[Any] = []
    for part, item in zip(parts, items, strict=True):
        own = flatten_like(part, item)
        if own is None:
            return None
        leaves += own
    return leaves
