# RUN: %pytest %s
# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s
"""Random programs give what NumPy gives, whatever the caches and the threads.

They are large enough to be divided among threads, and tiny caches make many blocks and tiles.
"""

import random

import pytest
from pdtest import TARGETS
from randomtest import CASES, SEED, Program


@pytest.mark.parametrize("case", range(CASES))
def test_any_program(case):
    rng = random.Random(f"{SEED}/{case}")
    program = Program(rng)
    shape = rng.choice([[1021, 70], [4096, 33], [6, 800, 19], [3, 5, 64, 48], [2, 9001], [70001]])
    values = program.generate(shape, 1 << 20)
    target = rng.choice(TARGETS) + rng.choice([":l1=32K", ":l1=256:l2=1K", ":l1=4K:l2=16K"])
    flags = ["--target-cpu", target, "--threads", rng.choice("1237")]
    program.check(values[-rng.randint(1, 2) :], flags)
