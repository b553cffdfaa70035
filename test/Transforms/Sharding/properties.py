# RUN: %pytest %s
"""Random programs under random layouts give what NumPy gives."""

import random

import pytest
from randomtest import CASES, SEED, check_random_layout


@pytest.mark.parametrize("case", range(CASES))
def test_any_layout_of_any_program(case):
    rng = random.Random(f"{SEED}/{case}")
    check_random_layout(rng, [(2,), (3,), (5,), (2, 2), (2, 3), (3, 1), (2, 2, 2)])
