"""Our declarations of PJRT against the header that TensorFlow's wheel has."""

import importlib.util
import re
import subprocess
from pathlib import Path

OURS = Path(__file__).parents[2] / "lib/PJRT/Interface.h"
INCLUDE = Path(importlib.util.find_spec("tensorflow").origin).with_name("include")


def get_fields(body):
    return [a or b for a, b in re.findall(r"\(\s*\*(\w+)\)|(\w+);", body)]


def test_every_offset_size_slot_and_number():
    text, facts = OURS.read_text().replace("\\\n", ""), []

    def compare(ours, theirs, body):
        for field in get_fields(body):
            facts.append(f"offsetof(abi::{ours}, {field}) == offsetof({theirs}, {field})")
            facts.append(f"sizeof(abi::{ours}::{field}) == sizeof({theirs}::{field})")

    calls = re.findall(r"^PDEV_CALL\((\d+),\s+(\w+),(.*?)\)$", text, re.M | re.S)
    for slot, name, body in calls:
        compare(name, f"PJRT_{name}_Args", "struct_size;" + body)
        family = name.split("_")[0]
        table = f"{family}_Extension" if family in ("Layouts", "Shardings") else "Api"
        place = f"offsetof(abi::{table}, functions) + {slot} * sizeof(void *)"
        facts.append(f"{place} == offsetof(PJRT_{table}, PJRT_{name})")
    for name, body in re.findall(r"^struct (\w+)(?: : Sized)? \{(.*?)^\};", text, re.M | re.S):
        if name not in ("Sized", "ExecuteOptions"):
            facts.append(f"sizeof(abi::{name}) == sizeof(PJRT_{name})")
        compare(name, f"PJRT_{name}", body * (name != "Sized"))
    numbers = re.findall(r"\b([A-Z]\w+_\w+) = \d+", text)
    facts += [f"abi::{name} == PJRT_{name}" for name in numbers]
    assert len(calls) == text.count("\nPDEV_CALL(") and len(numbers) > 30

    headers = [OURS, *(f"xla/pjrt/c/pjrt_c_api_{x}_extension.h" for x in ("layouts", "shardings"))]
    source = "".join(f'#include "{header}"\n' for header in headers)
    source += "namespace abi = pd::pjrt::abi;\n" + "".join(
        f'static_assert({x}, "{x}");\n' for x in facts
    )
    command = ["g++", "-std=c++20", "-fsyntax-only", "-w", "-I", INCLUDE, "-xc++", "-"]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
