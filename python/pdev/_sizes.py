# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Decides which dimensions a program takes in any size, from the shapes of the calls so far."""

from collections import defaultdict

from pdev._program import Arguments, Dimension

Sizes = dict[Dimension, int]
#: The dynamic dimensions in groups of equal size, and the sizes of all others.
Pattern = tuple[tuple[tuple[Dimension, ...], ...], tuple[tuple[Dimension, int], ...]]

#: Two sizes are often just full batches and a last short one.
_SIZES_UNTIL_DYNAMIC = 3


def get_sizes(arguments: Arguments) -> Sizes:
    return {
        (position, axis): size or 0
        for position, handle in arguments.handles.items()
        for axis, size in enumerate(handle.shape or ())
    }


def _accepts(pattern: Pattern, sizes: Sizes, least: int) -> bool:
    groups, static = pattern
    return all(sizes[dim] == size for dim, size in static) and all(
        sizes[dim] == sizes[group[0]] >= least for group in groups for dim in group
    )


class SizeHistory:
    """For the calls of a function that differ only in their sizes."""

    def __init__(self) -> None:
        self._seen: dict[Dimension, set[int]] = defaultdict(set)
        #: Dimensions have one number here if they have had equal sizes in all calls.
        self._classes: dict[Dimension, int] = defaultdict(int)
        self._patterns: list[Pattern] = []
        #: The least size that a dynamic dimension takes.
        self._least = 0
        #: Why each size needs a program of its own, once that has turned out.
        self.obstacle: str | None = None

    def find(self, sizes: Sizes) -> Pattern | None:
        return next(
            (pattern for pattern in self._patterns if _accepts(pattern, sizes, self._least)), None
        )

    def add(self, pattern: Pattern) -> None:
        if pattern not in self._patterns:
            self._patterns.append(pattern)

    def _record(self, sizes: Sizes) -> None:
        numbers: dict[tuple[int, int], int] = {}
        for dim, size in sizes.items():
            self._seen[dim].add(size)
            self._classes[dim] = numbers.setdefault((self._classes[dim], size), len(numbers))

    def propose(
        self, sizes: Sizes, declared: set[Dimension] | None, split: set[Dimension]
    ) -> Pattern | None:
        """For sizes that no program takes yet. None if they should be static."""
        self._record(sizes)
        # The compiler splits the labels as it does the images.
        followers = {(dim[1], self._classes[dim]) for dim in split}
        free = [dim for dim in sizes if (dim[1], self._classes[dim]) not in followers]
        if declared is not None:
            dynamic = [dim for dim in free if dim in declared]
        elif any(len(self._seen[dim]) >= _SIZES_UNTIL_DYNAMIC for dim in free):
            # Squeezing and broadcasting treat a size of 1 apart, if they know it.
            self._least = 2
            dynamic = [dim for dim in free if len(self._seen[dim]) > 1 and sizes[dim] > 1]
        else:
            dynamic = []
        if not dynamic or self.obstacle:
            return None
        groups = defaultdict(list)
        for dim in dynamic:
            groups[self._classes[dim]].append(dim)
        static = tuple(item for item in sizes.items() if item[0] not in dynamic)
        return tuple(map(tuple, groups.values())), static
