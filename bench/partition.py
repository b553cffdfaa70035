# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Shows how partitioning time grows with the ops of a program and the devices of a mesh."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

T = "tensor<2048x2048xf32>"
OPS_PER_BLOCK = 5
ROUNDS = 3
ROUND_S = 2
MAX_GROWTH_PER_OP = 1.5
MAX_GROWTH_WITH_DEVICES = 2.0


def make_program(ops: int) -> str:
    """Residual feed-forward blocks, each of which ends in an all-reduce."""
    lines = [f"func.func @main(%x0: {T}, %up: {T}, %down: {T}) -> {T} {{"]
    lines.append(f"%zero = arith.constant dense<0.0> : {T}")
    product = f"{T}, {T}) outs(%zero : {T}) -> {T}"
    blocks = ops // OPS_PER_BLOCK
    for k in range(blocks):
        lines += [
            f"%a{k} = linalg.matmul ins(%x{k}, %up : {product}",
            f"%b{k} = math.tanh %a{k} : {T}",
            f"%c{k} = linalg.matmul ins(%b{k}, %down : {product}",
            f"%d{k} = math.erf %c{k} : {T}",
            f"%x{k + 1} = arith.addf %x{k}, %d{k} : {T}",
        ]
    return "\n".join([*lines, f"return %x{blocks} : {T}", "}"])


def time_passes(tools: Path, program: Path, mesh: str) -> float:
    """Seconds in the partition pipeline, without parsing and printing."""
    layouts = f"--pdev-read-layouts=mesh={mesh} shard=0=data,_,1=_,model"
    timing = ["--mlir-timing", "--mlir-output-format=json", "--mlir-disable-threading"]
    output = ["--emit-bytecode", "-o", "/dev/null"]
    command = [str(tools / "pd-opt"), str(program), layouts, "--pdev-partition-pipeline"]
    done = subprocess.run([*command, *timing, *output], capture_output=True, text=True, check=True)
    others = {"Parser", "Output", "Rest", "Total"}
    entries = json.loads(done.stderr)
    return float(sum(e["wall"]["duration"] for e in entries if e["name"] not in others))


def time_compiler(tools: Path, program: Path, mesh: str) -> float:
    plan = ["--mesh", mesh, "--shard", "0=data,_", "--shard", "1=_,model"]
    start = time.perf_counter()
    subprocess.run([tools / "pd-compile", program, *plan, "-o", "/dev/null"], check=True)
    return time.perf_counter() - start


def take_turns(runs: Sequence[Callable[[], float]]) -> list[float]:
    """The mean time of each. A minimum would favour short runs, which fit in a quiet moment."""
    times: list[list[float]] = [[] for _ in runs]
    for round_index in range(1, ROUNDS + 1):
        for run, own in zip(runs, times, strict=True):
            own.append(run())
            while sum(own) < round_index * ROUND_S:
                own.append(run())
    return [statistics.mean(own) for own in times]


def judge(name: str, ratio: float, limit: float) -> bool:
    print(f"{name}: {ratio:.2f} (target: at most {limit})")
    return ratio <= limit


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the folder that holds pd-opt and pd-compile")
    tools = parser.parse_args().tools
    with tempfile.TemporaryDirectory() as folder:
        programs = {ops: Path(folder, f"{ops}.mlir") for ops in (1_000, 10_000, 100_000)}
        for ops, program in programs.items():
            program.write_text(make_program(ops))
        runs = [partial(time_passes, tools, p, "data=2,model=2") for p in programs.values()]
        per_op = [time / ops for ops, time in zip(programs, take_turns(runs), strict=True)]
        for ops, seconds in zip(programs, per_op, strict=True):
            print(f"{ops} ops on 4 devices: {seconds * ops:.3f} s, {seconds * 1e6:.0f} us per op")
        met = judge("time per op, 100,000 / 1,000", per_op[-1] / per_op[0], MAX_GROWTH_PER_OP)

        for name, measure in (("partitioning", time_passes), ("pd-compile", time_compiler)):
            meshes = "data=1,model=2", "data=32,model=32"
            few, many = take_turns([partial(measure, tools, programs[1_000], m) for m in meshes])
            print(f"{name} of 1000 ops: {few:.3f} s on 2 devices, {many:.3f} s on 1,024")
            met &= judge(f"{name}, 1,024 / 2 devices", many / few, MAX_GROWTH_WITH_DEVICES)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
