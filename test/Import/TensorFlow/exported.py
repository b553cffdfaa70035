# RUN: %pytest %s
"""Programs as TensorFlow 2.19.1 printed them, with its inputs and results."""

import json
from pathlib import Path

import numpy as np
import pytest
from pdtest import run

CASES = sorted((Path(__file__).parent / "Inputs").glob("*.mlir"))


@pytest.mark.parametrize("program", CASES, ids=lambda path: path.stem)
def test_results_match(program):
    arrays = np.load(program.with_suffix(".npz"))
    case = json.loads(program.with_suffix(".json").read_text())

    def load(names):
        return arrays[names] if isinstance(names, str) else [arrays[name] for name in names]

    outputs = run(program.read_text(), *map(load, case["inputs"]), flags=case["flags"])
    pairs = list(zip(outputs, case["results"], strict=True))
    pairs += [(outputs.variables[int(k)], names) for k, names in case["variables"].items()]
    for values, names in pairs:
        if isinstance(names, str):
            values, names = [values], [names]
        for actual, expected in zip(values, load(names), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            np.testing.assert_allclose(actual, expected, case["rtol"], case["atol"])
