# RUN: %pytest %s
# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s
"""pdev.convolution with what no front end asks of it, against NumPy."""

import numpy as np
import pytest
from pdtest import check, element_type, error, random, run, tensor


def program(x, w, y, stride, low, high, dilation, spread, dynamic):
    types = [tensor("??" if dynamic else a.shape, element_type(a.dtype)) for a in (x, w, y)]
    return f"""func.func @main(%x: {types[0]}, %w: {types[1]}) -> {types[2]} {{
      %y = pdev.convolution "0g,g0->g0" %x, %w strides [{stride}] low [{low}] high [{high}]
          dilations [{dilation}] input_dilations [{spread}] : {types[0]}, {types[1]} -> {types[2]}
      return %y : {types[2]}
    }}"""


WINDOWS = [
    (1, 2, 3, 1, 3),
    (1, -2, 5, 2, 4),
    (1, 4, -3, 3, 2),
    (2, -1, -1, 2, 3),
    (1, 0, 0, 1, 70),
    (1, -9, 12, 1, 1),
    (3, -4, -4, 1, 1),
]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("window", WINDOWS)
def test_windows(window, dynamic):
    stride, low, high, dilation, spread = window
    x, w = random(7, 2, dtype=np.int32), random(2, 3, dtype=np.int32)
    size = 6 * spread + 1 + low + high
    padded = np.zeros((max(size, 0), 2), np.int32)
    for k, row in enumerate(x):
        if 0 <= low + k * spread < size:
            padded[low + k * spread] = row
    starts = np.arange(0, size - 2 * dilation, stride)
    y = np.einsum("okg,gk->go", padded[starts[:, None] + dilation * np.arange(3)], w)
    check(run(program(x, w, y, *window, dynamic), x, w, declared_types=dynamic), [y])


def test_dynamic_sizes_are_checked():
    x, w = random(7, 2), random(3, 3)
    source = program(x, w, x, *WINDOWS[0], dynamic=True)
    assert "sizes 2 and 3 must be equal" in error(source, x, w, declared_types=True)
