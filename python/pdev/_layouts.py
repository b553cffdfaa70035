# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""From the layouts that a user names to the compiler's flags."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from pdev import _nest
from pdev._program import Arguments, Dimension, Program

#: For each dimension: the axis that splits it, several, or None for whole.
Layout = Sequence[str | Sequence[str] | None]
#: By position, name, pattern or variable. Pairs serve for a `tf.Variable`, which is no key.
Layouts = Mapping[Any, Layout] | Sequence[tuple[Any, Layout]]

_Axes = list[list[str]]


def get_pairs(layouts: Layouts) -> list[tuple[Any, Layout]]:
    return list(layouts.items() if isinstance(layouts, Mapping) else layouts)


def _read(layout: Layout, mesh: Mapping[str, int]) -> _Axes:
    if isinstance(layout, str):
        raise TypeError(f"a layout has an entry for each dimension, as in ({layout!r}, None)")
    dims = [[entry] if isinstance(entry, str) else list(entry or []) for entry in layout]
    used = list(chain(*dims))
    for axis in used:
        if axis not in mesh:
            raise ValueError(f"the mesh has no axis {axis!r}; it has {', '.join(mesh)}")
        if used.count(axis) > 1:
            raise ValueError(f"the layout {layout!r} uses the axis {axis!r} twice")
    return dims


def _fit(dims: _Axes, rank: int, name: str, is_one_of_many: bool) -> _Axes:
    """A layout for many tensors leaves a scalar whole, and may have more entries than some."""
    if len(dims) > rank and (not is_one_of_many or (rank > 0 and any(dims[rank:]))):
        raise ValueError(
            f"the layout of {name} has {len(dims)} entries, but {name} has {rank} dimensions"
        )
    return (dims + [[]] * rank)[:rank]


def find_argument(key: Any, arguments: Arguments) -> Any:
    """Its leaves' positions, nested as it is. None if the call has no such argument."""
    args, kwargs = _nest.unflatten(arguments.structure, range(len(arguments.leaves)))
    by_name = dict(zip(arguments.parameters, args, strict=False))
    return {**dict(enumerate(args)), **by_name, **kwargs}.get(key)


def match_paths(
    option: str, key: str | re.Pattern[str], paths: Mapping[int, str], needs_one: bool
) -> list[int]:
    try:
        found = [index for index, path in paths.items() if re.search(key, path)]
    except re.error as error:
        raise ValueError(f"{option} has {key!r}, which is no regular expression: {error}") from None
    if not found and needs_one:
        examples = f", such as {next(iter(paths.values()))!r}" if paths else ""
        raise ValueError(
            f"{option} names {key!r}, but the call passes no such tensor, and it matches the "
            f"path of no variable{examples}"
        )
    return found


def get_variables(arguments: Arguments, program: Program) -> dict[int, Any]:
    """Those that the function captures, by their index among the program's arguments."""
    captured = enumerate(program.captured, len(arguments.handles))
    return {index: value for index, value in captured if hasattr(value, "assign")}


class LayoutRules:
    """`needs_matches` makes it an error if a pattern fits none of a function's variables."""

    def __init__(self, layouts: Layouts, mesh: Mapping[str, int], needs_matches: bool) -> None:
        self._pairs = [(key, _read(layout, mesh)) for key, layout in get_pairs(layouts)]
        self._needs_matches = needs_matches

    def _get_input_layouts(self, arguments: Arguments) -> dict[int, _Axes]:
        layouts, names = {}, arguments.get_names()
        for key, dims in self._pairs:
            nest = find_argument(key, arguments) if isinstance(key, int | str) else None
            positions = [x for x in _nest.flatten(nest)[0] if x in arguments.handles]
            if not positions and (isinstance(key, int) or nest is not None):
                raise ValueError(f"layouts names {key!r}, and the call passes no such tensor")
            for position in positions:
                if position in layouts:
                    raise ValueError(f"layouts names {names[position]} twice")
                rank = len(arguments.handles[position].shape or ())
                layouts[position] = _fit(dims, rank, names[position], not isinstance(nest, int))
        return layouts

    def require_matches(self, paths: Sequence[str]) -> None:
        for key, _ in self._pairs:
            if isinstance(key, str | re.Pattern):
                match_paths("layouts", key, dict(enumerate(paths)), needs_one=True)

    def _get_variable_layouts(self, arguments: Arguments, program: Program) -> dict[int, _Axes]:
        variables = get_variables(arguments, program)
        paths = {index: program.argument_names[index] for index in variables}
        named: dict[int, _Axes] = {}
        matched: dict[int, _Axes] = {}
        for key, dims in self._pairs:
            if isinstance(key, int | str) and find_argument(key, arguments) is not None:
                continue
            if isinstance(key, str | re.Pattern):
                for index in match_paths("layouts", key, paths, self._needs_matches):
                    if index not in matched:
                        matched[index] = _fit(dims, len(variables[index].shape), paths[index], True)
                continue
            from pdev._tensorflow import use_variable

            # A signature need not use every variable.
            variable = use_variable(key)
            for index in (index for index, value in variables.items() if value is variable):
                if index in named:
                    raise ValueError(f"layouts names {paths[index]} twice")
                named[index] = _fit(dims, len(variable.shape), paths[index], False)
        return matched | named

    def find_split(self, arguments: Arguments) -> set[Dimension]:
        layouts = self._get_input_layouts(arguments).items()
        return {(leaf, axis) for leaf, dims in layouts for axis, axes in enumerate(dims) if axes}

    def get_flags(self, arguments: Arguments, program: Program) -> Iterator[str]:
        indices = {position: index for index, position in enumerate(arguments.handles)}
        layouts = {indices[x]: dims for x, dims in self._get_input_layouts(arguments).items()}
        for index, dims in (layouts | self._get_variable_layouts(arguments, program)).items():
            if dims:
                yield f"--shard={index}={','.join('+'.join(axes) or '_' for axes in dims)}"
