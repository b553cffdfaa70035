import os

import pdev
import pytest

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"


@pytest.fixture
def device():
    return pdev.ParallelDevice(["CPU:0", "CPU:1"])
