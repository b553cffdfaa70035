# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The programs that a function has loaded, and which of them serves a call."""

import itertools
import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from pdev import _native
from pdev._errors import CompilerWarning, InvalidArgumentError
from pdev._plan import Plan
from pdev._program import Arguments, Fixed, FrontEnd, NeedsSizesError
from pdev._progress import showing_progress
from pdev._sizes import Pattern, SizeHistory, get_sizes
from pdev._specialization import Specialization, State

#: A function keeps this many programs loaded, and fewer if their sources have more bytes than this.
_MOST_LOADED, _MOST_BYTES = 128, 256 << 20
_COMPILES_UNTIL_WARNING = 6
clock = itertools.count()


def _get_static_key(leaf: Any) -> Hashable:
    """1, 1.0 and True are different programs, as are 0.0 and -0.0."""
    if isinstance(leaf, float):
        return float, leaf.hex()
    try:
        hash(leaf)
    except TypeError:
        return id(leaf)
    return id(leaf) if hasattr(leaf, "assign") else (type(leaf), leaf)


def _get_family(arguments: Arguments) -> Hashable:
    """Equal for calls that differ only in sizes."""
    handles = arguments.handles
    return arguments.structure, *[
        (handles[i].element_type, len(handles[i].shape or ()))
        if i in handles
        else _get_static_key(x)
        for i, x in enumerate(arguments.leaves)
    ]


class Dispatcher:
    """With `loaded`, that compiled file serves all calls."""

    def __init__(self, front_end: FrontEnd, plan: Plan, loaded: _native.Executable | None) -> None:
        self._front_end, self._plan, self._loaded = front_end, plan, loaded
        # With the leaves whose identities are in the key, which must stay alive.
        self._specializations: dict[Hashable, tuple[Specialization, list[Any]]] = {}
        #: For calls with nothing but tensors, by their types.
        self.shortcuts: dict[tuple[str, ...], Specialization] = {}
        # As in TensorFlow, each trace has its own. All signatures of MLIR share one.
        self._states: dict[Hashable, State] = {}
        self._histories: dict[Hashable, SizeHistory] = defaultdict(SizeHistory)
        #: What the last compile was for, and how often each argument has been the cause of one.
        self._last_parts: dict[str, Hashable] = {}
        self._causes: Counter[str] = Counter()
        self._compile_count = 0

    def _get_key(self, arguments: Arguments) -> tuple[Hashable, list[Hashable]]:
        handles = arguments.handles
        parts = [
            handles[position].type if position in handles else _get_static_key(leaf)
            for position, leaf in enumerate(arguments.leaves)
        ]
        # A compiled file checks its own arguments.
        return None if self._loaded else (arguments.structure, *parts), parts

    def get(self, arguments: Arguments) -> Specialization:
        key, parts = self._get_key(arguments)
        entry = self._specializations.get(key)
        found = entry[0] if entry else self._find_or_compile(key, parts, arguments)
        found.last_use = next(clock)
        return found

    def generalize(self, arguments: Arguments) -> Arguments:
        """With the dimensions that a call would leave dynamic, as far as is known without one."""
        if entry := self._specializations.get(self._get_key(arguments)[0]):
            return replace(arguments, dynamic=entry[0].dynamic)
        history = self._histories[_get_family(arguments)]
        pattern = history.find(get_sizes(arguments)) or self._propose(history, arguments)
        return replace(arguments, dynamic=pattern[0]) if pattern else arguments

    def _find_or_compile(
        self, key: Hashable, parts: list[Hashable], arguments: Arguments
    ) -> Specialization:
        family = _get_family(arguments)
        history, sizes = self._histories[family], get_sizes(arguments)
        pattern = history.find(sizes)
        if entry := self._specializations.get((family, pattern)):
            return entry[0]

        with showing_progress(self._front_end.title):
            pattern = pattern or self._propose(history, arguments)
            new = pattern and self._try_dynamic(family, pattern, history, arguments)
            # A dynamic size must not cost a split that static ones would keep.
            if not new or new.warnings:
                static = self._compile(key, arguments)
                if new and len(static.warnings) < len(new.warnings):
                    history.obstacle, new = "with a dynamic size a tensor would be gathered", None
            if new and pattern:
                history.add(pattern)
                key = family, pattern
        new = new or static
        if new.warnings:
            warnings.warn("\n".join(new.warnings), CompilerWarning, stacklevel=5)
        self._count_compile(arguments, parts, history)
        if len(self._histories) > _MOST_LOADED:
            self._histories.pop(next(iter(self._histories)), None)
        self._make_room(new.size)
        leaves = [x for i, x in enumerate(arguments.leaves) if i not in arguments.handles]
        return self._specializations.setdefault(key, (new, leaves))[0]

    def _propose(self, history: SizeHistory, arguments: Arguments) -> Pattern | None:
        plan, sizes = self._plan, get_sizes(arguments)
        shapes = [handle.shape for handle in arguments.handles.values()]
        if (
            not plan.layouts
            or not plan.allows_dynamic
            or any(x is None or None in x for x in shapes)
        ):
            return None
        split = plan.layouts.find_split(arguments)
        if plan.chooses_layouts:
            split = {dim for dim in sizes if dim[1] == 0}
        declared = self._front_end.find_dynamic(arguments)
        return history.propose(sizes, declared, split) if declared or plan.generalizes else None

    def _try_dynamic(
        self, family: Hashable, pattern: Pattern, history: SizeHistory, arguments: Arguments
    ) -> Specialization | None:
        try:
            return self._compile((family, pattern), replace(arguments, dynamic=pattern[0]))
        except InvalidArgumentError as error:
            history.obstacle = f"with a dynamic size, {error.message.splitlines()[0]}"
        # The user's code may fail in any way. If static sizes fail too, that error is raised.
        except (Exception, NeedsSizesError):
            history.obstacle = "the function needs its size when it is traced; use tf.shape"
        return None

    def _compile(self, key: Hashable, arguments: Arguments) -> Specialization:
        program = self._front_end.get_program(arguments)
        owner = None if isinstance(self._front_end, Fixed) else key
        state = self._states.get(owner) or State()
        new = Specialization(self._plan, program, arguments, state, self._loaded)
        if state.values or owner is None:
            self._states[owner] = state
        return new

    def _count_compile(
        self, arguments: Arguments, parts: list[Hashable], history: SizeHistory
    ) -> None:
        names = arguments.get_names()
        self._causes.update(
            name for name, x in zip(names, parts, strict=True) if self._last_parts.get(name, x) != x
        )
        self._last_parts = dict(zip(names, parts, strict=True))
        self._compile_count += 1
        if self._compile_count != _COMPILES_UNTIL_WARNING:
            return
        name = next((x for x, _ in self._causes.most_common() if x in names), None)
        if name is None:
            cause = "its arguments are nested differently each time"
        elif names.index(name) not in arguments.handles:
            cause = f"each value of {name} is part of a program; pass it as an array"
        else:
            reason = history.obstacle or "pad it to a few sizes"
            cause = f"the shape or type of {name} keeps changing: {reason}"
        warnings.warn(
            f"{self._front_end.title} has been compiled {self._compile_count} times, since {cause}",
            CompilerWarning,
            stacklevel=6,
        )

    def _make_room(self, size: int) -> None:
        loaded = sorted(
            (entry[0] for entry in list(self._specializations.values())), key=lambda x: x.last_use
        )
        size += sum(x.size for x in loaded)
        # Two always stay, as for full batches and a last short one.
        while len(loaded) >= _MOST_LOADED or (len(loaded) > 1 and size > _MOST_BYTES):
            size -= loaded[0].size
            self.unload(loaded.pop(0))

    def unload(self, specialization: Specialization) -> None:
        self._specializations = {
            key: x for key, x in list(self._specializations.items()) if x[0] is not specialization
        }
        self.shortcuts = {
            key: x for key, x in list(self.shortcuts.items()) if x is not specialization
        }
