# RUN: %pytest %s
"""Random programs under random layouts give what NumPy gives."""

import random

import pytest
from randomtest import CASES, SEED, Program
from shardtest import plan


def draw_layout(rng, rank, axes):
    dims = [[] for _ in range(rank)]
    for axis in rng.sample(axes, rng.randint(0, len(axes))):
        rng.choice(dims).append(axis)
    return ",".join("+".join(dim) or "_" for dim in dims)


@pytest.mark.parametrize("case", range(CASES))
def test_any_layout_of_any_program(case):
    rng = random.Random(f"{SEED}/{case}")
    program = Program(rng)
    values = program.generate([program.size() for _ in range(rng.randint(1, 3))], 4096)
    sizes = rng.choice([(2,), (3,), (5,), (2, 2), (2, 3), (3, 1), (2, 2, 2)])
    axes = list("xyz"[: len(sizes)])
    layouts = [
        draw_layout(rng, x.ndim, axes) if rng.random() < 0.7 else None for x in program.inputs
    ]
    flags = plan(",".join(map("{}={}".format, axes, sizes)), *layouts)
    program.check(values[-3:], flags)
