# RUN: %pytest %s
"""Includes point one way, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ON_MLIR = {"mlir", "llvm", "Support", "Dialect"}
ALLOWED = {
    "Support": set(),
    "Runtime": {"Support"},
    "CAPI": {"Support", "Runtime"},
    "PJRT": {"Support", "Runtime"},
    "Dialect": ON_MLIR,
    "Import": ON_MLIR,
    "Transforms": ON_MLIR,
    "Codegen": ON_MLIR,
    "Compiler": ON_MLIR | {"Import", "Transforms", "Codegen"},
}


@pytest.mark.parametrize("layer", ALLOWED)
def test_includes(layer):
    paths = [*ROOT.glob(f"lib/{layer}/**/*.*"), *ROOT.glob(f"include/*/{layer}/**/*.*")]
    assert paths
    for path in paths:
        used = set(re.findall(r'include ["<](?:\.\./|ParallelDevice/)*(\w+)/', path.read_text()))
        assert used & {*ALLOWED, *ON_MLIR} <= ALLOWED[layer] | {layer}, path
