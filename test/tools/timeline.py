# RUN: %pytest %s
import json

import pytest
from pdtest import random, run
from shardtest import plan

SOURCE = """func.func @main(%a: tensor<4x6xf32>, %b: tensor<6x5xf32>) -> tensor<4x5xf32> {
  %r = "tf.MatMul"(%a, %b) : (tensor<4x6xf32>, tensor<6x5xf32>) -> tensor<4x5xf32>
      loc("\\"\\\\\\0A\\FF caf\\C3\\A9":3:7)
  return %r : tensor<4x5xf32>
}"""


@pytest.mark.parametrize("flags", [[], ["--benchmark", "3"]])
def test_each_device_has_a_track_of_one_call(flags, tmp_path):
    file = tmp_path / "trace.json"
    run(SOURCE, random(4, 6), random(6, 5), flags=[*plan("x=2", "_,x"), "--trace", file, *flags])
    events = json.loads(file.read_bytes())["traceEvents"]
    assert [e["args"]["name"] for e in events if e["ph"] == "M"] == ["CPU:0", "CPU:1"]
    assert any(e.get("cat") == "wait" for e in events)
    for device in (0, 1):
        *spans, call = (e for e in events if e["ph"] == "X" and e["tid"] == device)
        names = [span["name"] for span in spans if span["cat"] != "wait"]
        assert names == [f'{kind} at "\\\n\xff café:3:7' for kind in ("product", "all_reduce")]
        assert all(0 <= span["ts"] - call["ts"] <= call["dur"] for span in spans)
