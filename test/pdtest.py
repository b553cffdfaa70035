"""Runs programs through pd-run, for tests that compare with NumPy."""

import json
import math
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

DEVICE_COUNTS = [1, 2, 3, 8]
# The host, no FMA, and the widest tiles. LLVM splits vectors that the host lacks.
TARGETS = ["", "x86-64", ":512"] if platform.machine() == "x86_64" else ["", ":512"]
# With SIMGPU or GPU, programs run there, and the CPU's targets do not matter.
DEVICE = os.environ.get("PDEV_TEST_DEVICE", "CPU")
if DEVICE != "CPU":
    TARGETS = [""]
# What comes before pd-run. A test of a cluster sets it.
LAUNCHER = []


def element_type(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return "i1"
    return {"f": "f", "i": "i", "u": "ui"}[dtype.kind] + str(dtype.itemsize * 8)


def tensor(shape, element="f32"):
    return "tensor<" + "".join(f"{size}x" for size in shape) + element + ">"


def type_of(array):
    return tensor(array.shape, element_type(array.dtype))


def mesh(**axes):
    sizes = ", ".join(f"{name} = {size}" for name, size in axes.items())
    names = ", ".join(f'"CPU:{i}"' for i in range(np.prod(list(axes.values()))))
    return f"pdev.mesh @m <{sizes}> devices [{names}]\n"


def random(*shape, dtype=np.float32, seed=0):
    """Lopsided and of both signs, so that a wrong rule cannot pass by luck."""
    values = np.random.default_rng([seed, *shape]).normal(0.3, 1, shape)
    return np.asarray(values if np.dtype(dtype).kind == "f" else values * 20).astype(dtype)


def move_to(device, source, inputs, flags):
    """The same program for another type of device. All real GPUs are the first one."""
    flags = [str(flag) for flag in flags]
    if "--devices" not in flags and "pdev.mesh" not in source:
        axes = flags[flags.index("--mesh") + 1] if "--mesh" in flags else ""
        count = math.prod(map(int, re.findall(r"=(\d+)", axes)))
        count = max([count, *(len(value) for value in inputs if isinstance(value, list))])
        flags += ["--devices", ",".join(f"CPU:{i}" for i in range(count))]
    name = "GPU:0" if device == "GPU" else rf"{device}:\1"
    source, *flags = (re.sub(r"(?i)\bCPU:(\d+)", name, text) for text in [source, *flags])
    return source, flags


def launch(folder, source, inputs, flags, declared_types, run_flags=()):
    """An input is an array, or a list with one per device."""
    program = folder / "program.mlir"
    if DEVICE != "CPU":
        source, flags = move_to(DEVICE, source, inputs, flags)
    program.write_bytes(source if isinstance(source, bytes) else source.encode())
    flags = list(flags)
    if declared_types:
        compiled = folder / "program.pdx"
        subprocess.run(["pd-compile", program, *flags, "-o", compiled], check=True)
        program, flags = compiled, []
    for k, value in enumerate(inputs):
        parts = value if isinstance(value, list) else [value]
        names = [str(folder / f"in{k}.{d}.npy") for d in range(len(parts))]
        for name, part in zip(names, parts, strict=True):
            np.save(name, part)
        flags += ["--input", ",".join(names)]
    command = [*LAUNCHER, "pd-run", program, *flags, *run_flags, "--output-dir", folder / "out"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


class Outputs(list):
    """The results. A value that is per device is a list."""

    variables: dict


def load(folder, stem):
    if (folder / f"{stem}.npy").exists():
        return np.load(folder / f"{stem}.npy")
    count = len(list(folder.glob(f"{stem}.d*.npy")))
    return [np.load(folder / f"{stem}.d{d}.npy") for d in range(count)]


def record(case, folder, source, inputs, flags, declared_types):
    """Keeps a run's files for `make gpu-bundle`."""
    test = re.sub(r"\W+", "-", os.environ["PYTEST_CURRENT_TEST"].split("/")[-1][:-7]).strip("-")
    kept = folder / f"{test}-{len(list(folder.glob(f'{test}-*')))}"
    shutil.copytree(case, kept)
    source, flags = move_to("SIMGPU", source, inputs, flags)
    (kept / "program.mlir").write_text(source)
    (kept / "case.json").write_text(json.dumps({"flags": flags, "dynamic": declared_types}))


def run(
    source,
    *inputs,
    flags=(),
    target="",
    declared_types=False,
    may_gather=False,
    allowed_warnings=(),
    run_flags=(),
):
    """With `declared_types`, dynamic sizes stay dynamic until the call."""
    flags = [*flags, "--target-cpu", target] if target else flags
    with tempfile.TemporaryDirectory() as name:
        done = launch(Path(name), source, inputs, flags, declared_types, run_flags)
        warnings = [line for line in done.stderr.splitlines() if "warning:" in line]
        allowed = [*allowed_warnings, *["is gathered"] * may_gather]
        are_allowed = warnings and all(any(text in line for text in allowed) for line in warnings)
        assert done.returncode == 0 and (are_allowed or not done.stderr), done.stderr
        out = Path(name, "out")
        if folder := os.environ.get("PDEV_TEST_RECORD"):
            record(Path(name), Path(folder), source, inputs, flags, declared_types)
        stems = {path.name.split(".")[0] for path in out.iterdir()}
        count = sum(stem.startswith("result") for stem in stems)
        outputs = Outputs(load(out, f"result_{k}") for k in range(count))
        variables = sorted(int(stem[4:]) for stem in stems if stem.startswith("arg"))
        outputs.variables = {k: load(out, f"arg_{k}") for k in variables}
        return outputs


def error(source, *inputs, flags=(), declared_types=False):
    """The one message of a run that must fail."""
    with tempfile.TemporaryDirectory() as name:
        done = launch(Path(name), source, inputs, flags, declared_types)
        messages = [line for line in done.stderr.splitlines() if "error:" in line]
        assert done.returncode == 1 and len(messages) == 1, done.stderr
        assert not list(Path(name).glob("out/*"))
        return messages[0].replace(name + "/", "").replace(f"{DEVICE}:", "CPU:")


def tool(*command, status=0, **options):
    """What a command prints: its output, or after a failure its messages."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status and "internal error" not in done.stderr, done.stderr
    return done.stderr if status else done.stdout


def check(actual, expected, tolerance=1e-5):
    """Compares arrays, or nested lists of them. Integers must match exactly."""
    if isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            check(*pair, tolerance)
        return
    expected = np.asarray(expected)
    assert actual.shape == expected.shape and actual.dtype.kind == expected.dtype.kind
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


def generic(spec, types, body, operands=None, result="%r", init="%init"):
    """A linalg.generic from an einsum-like `spec`, as in "i,k;k,j->i,j".

    `types` are those of the inputs and then of the output. `body` has %a, %b, ... and %out.
    """
    inputs, output = spec.split("->")
    maps = [*(inputs.split(";") if len(types) > 1 else []), output]
    loops = sorted(set(re.findall(r"\b[a-z]\b", spec)))
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({exprs})>" for exprs in maps)
    kinds = ", ".join('"parallel"' if loop in output else '"reduction"' for loop in loops)
    names = [f"%{chr(ord('a') + k)}" for k in range(len(types) - 1)] + ["%out"]
    elements = [text[len("tensor<") : -1].lstrip("0123456789x?") for text in types]
    arguments = ", ".join(f"{n}: {e}" for n, e in zip(names, elements, strict=True))
    operands = operands or [f"%arg{k}" for k in range(len(types) - 1)]
    ins = f"ins({', '.join(operands)} : {', '.join(types[:-1])})" if operands else ""
    return f"""
      {result} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          {ins} outs({init} : {types[-1]}) {{
      ^bb0({arguments}):
        {body}
      }} -> {types[-1]}"""


def run_generic(spec, body, *arrays, dynamic=False, target=""):
    """Runs one linalg.generic. The last array is the initial output."""
    types = [tensor("?" * a.ndim if dynamic else a.shape, element_type(a.dtype)) for a in arrays]
    arguments = ", ".join(f"%arg{k}: {t}" for k, t in enumerate(types))
    op = generic(spec, types, body, init=f"%arg{len(types) - 1}")
    source = f"func.func @main({arguments}) -> {types[-1]} {{{op}\nreturn %r : {types[-1]}}}"
    return run(source, *arrays, target=target, declared_types=dynamic)[0]
