# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""From the batch and the stages that a user names to the compiler's flags."""

import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

from pdev import _nest
from pdev._layouts import find_argument, get_variables, match_paths
from pdev._program import Arguments, Program

#: Arguments, by position or name.
Batch = int | str | Sequence[int | str]
#: By argument, pattern, Keras layer or variable. Pairs serve for a `tf.Variable`, which is no key.
Stages = Mapping[Any, int] | Sequence[tuple[Any, int]]


def _find_indices(key: Any, arguments: Arguments) -> list[int]:
    """Of an argument's tensors, among the program's arguments."""
    nest = find_argument(key, arguments) if isinstance(key, int | str) else None
    own = set(_nest.flatten(nest)[0])
    return [index for index, position in enumerate(arguments.handles) if position in own]


class PipelineRules:
    """`needs_matches` makes it an error if a pattern fits none of a function's tensors."""

    def __init__(self, batch: Batch | None, stages: Stages | None, needs_matches: bool) -> None:
        keys = [batch] if isinstance(batch, Integral | int | str) else batch
        self._batch = [] if keys is None else [x if isinstance(x, str) else int(x) for x in keys]
        self._stages = list(stages.items() if isinstance(stages, Mapping) else stages or [])
        self._needs_matches = needs_matches
        for key, stage in self._stages:
            if not isinstance(stage, Integral) or stage < 0:
                raise ValueError(f"stages gives {key!r} the stage {stage!r}; they count from 0")

    def _get_batch(self, arguments: Arguments) -> list[int]:
        ranks = [len(handle.shape or ()) for handle in arguments.handles.values()]
        indices: list[int] = []
        for key in self._batch or [0]:
            own = [index for index in _find_indices(key, arguments) if ranks[index] > 0]
            if not own and self._batch:
                raise ValueError(f"batch names {key!r}, and the call passes no such tensor")
            indices += own
        return indices

    def require_matches(self, paths: Sequence[str]) -> None:
        for key, _ in self._stages:
            if isinstance(key, str | re.Pattern):
                match_paths("stages", key, dict(enumerate(paths)), needs_one=True)

    def _find(self, key: Any, arguments: Arguments, program: Program) -> list[int]:
        if indices := _find_indices(key, arguments):
            return indices
        if isinstance(key, int):
            raise ValueError(f"stages names {key!r}, and the call passes no such tensor")
        variables = get_variables(arguments, program)
        if isinstance(key, str | re.Pattern):
            # JAX passes its weights as arguments.
            names = arguments.get_names()
            paths = {index: program.argument_names[index] for index in variables}
            paths |= {index: names[position] for index, position in enumerate(arguments.handles)}
            return match_paths("stages", key, paths, self._needs_matches)
        from pdev._tensorflow import use_variable

        own = {id(use_variable(x)) for x in getattr(key, "variables", [key])}
        indices = [index for index, value in variables.items() if id(value) in own]
        if not indices and self._needs_matches:
            raise ValueError(f"stages names {key.name!r}, which the function does not use")
        return indices

    def get_flags(self, arguments: Arguments, program: Program) -> Iterator[str]:
        if batch := self._get_batch(arguments):
            yield f"--batch={','.join(map(str, batch))}"
        stages: dict[int, int] = {}
        for key, stage in self._stages:
            for index in self._find(key, arguments, program):
                stages.setdefault(index, stage)
        yield from (f"--stage={index}={stage}" for index, stage in stages.items())
