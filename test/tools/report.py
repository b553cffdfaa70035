# RUN: %pytest %s
import html.parser
import subprocess

import numpy as np
from pdtest import error, random, run
from shardtest import plan, run_with_report, trace

A, B = random(4, 6), random(6, 5)
NAME = "<script>alert(1)</script>&"
SOURCE = f"""func.func @"{NAME}"(%a: tensor<4x6xf32>, %b: tensor<6x5xf32>) -> tensor<4x5xf32> {{
  %r = "tf.MatMul"(%a, %b) : (tensor<4x6xf32>, tensor<6x5xf32>) -> tensor<4x5xf32> loc("{NAME}":3:7)
  return %r : tensor<4x5xf32>
}}"""


def test_json():
    _, report = run_with_report(SOURCE, A, B, flags=plan("x=4", "_,x"))
    assert report["collectives"] == [
        {
            "kind": "all_reduce",
            "axes": ["x"],
            "bytes": 4 * 5 * 4,
            "runs": 1,
            "location": f"{NAME}:3:7",
            "op": "",
            "origin": "the layout [_, x] of argument 0",
            "cause": "the op takes a sum along a dimension that is split over x",
        }
    ]
    assert report["flops_per_device"] == [2 * 4 * 5 * depth for depth in (2, 2, 1, 1)]
    pieces = [4 * (4 * depth + depth * 5 + 4 * 5) for depth in (2, 2, 1, 1)]
    assert all(np.less_equal(pieces, report["peak_bytes_per_device"]))


def test_names_stay_text_in_a_page_that_needs_no_other_file(tmp_path):
    tags, texts = [], []

    class Reader(html.parser.HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.extend([tag, *dict(attributes)])

        def handle_data(self, data):
            texts.append(data.strip())

    page = tmp_path / "report.html"
    run(SOURCE, A, B, flags=[*plan("<b>=2", "_,<b>"), "--report", page])
    Reader().feed(page.read_text())
    assert "svg" in tags and not {"script", "src", "href"} & set(tags)
    assert {NAME, f"{NAME}:3:7", "<b>", "[_, <b>]"} <= set(texts)


def test_text_needs_no_output_file():
    command = ["pd-compile", "-", *plan("x=2", "_,x"), "--report", "-"]
    source = SOURCE.replace(NAME, "a\\1B")
    lines = subprocess.check_output(command, input=source, text=True).splitlines()
    assert r"all_reduce of 80 B over x at a\x1b:3:7" in lines


def test_a_cached_program_still_gets_its_report():
    for _ in range(2):
        assert run_with_report(SOURCE, A, B, flags=plan("x=2", "x,_"))[1].kinds == []


def test_strict_forbids_a_fallback_to_gathering():
    x = np.int32([3, 1, 3, 2])
    source = trace(lambda tf, x: tf.Unique(x, out=[np.int32, np.int32]), x)
    assert "is gathered" in error(source, x, flags=[*plan("x=2", "x"), "--strict"])
