# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Shows how partitioning time grows with the ops of a program and the devices of a mesh."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

T = "tensor<2048x2048xf32>"
OPS_PER_BLOCK = 5
REPEATS = 3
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


def judge(name: str, ratio: float, limit: float) -> bool:
    print(f"{name}: {ratio:.2f} (target: at most {limit})")
    return ratio <= limit


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the folder that holds pd-opt and pd-compile")
    tools = parser.parse_args().tools
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.mlir")
        per_op = []
        for ops in (1_000, 10_000, 100_000):
            program.write_text(make_program(ops))
            seconds = min(time_passes(tools, program, "data=2,model=2") for _ in range(REPEATS))
            per_op.append(seconds / ops)
            print(f"{ops} ops on 4 devices: {seconds:.3f} s, {per_op[-1] * 1e6:.0f} us per op")
        met = judge("time per op, 100,000 / 1,000", per_op[-1] / per_op[0], MAX_GROWTH_PER_OP)

        program.write_text(make_program(1_000))
        for name, measure in (("partitioning", time_passes), ("pd-compile", time_compiler)):
            few, many = (
                min(measure(tools, program, mesh) for _ in range(REPEATS))
                for mesh in ("data=1,model=2", "data=32,model=32")
            )
            print(f"{name} of 1000 ops: {few:.3f} s on 2 devices, {many:.3f} s on 1,024")
            met &= judge(f"{name}, 1,024 / 2 devices", many / few, MAX_GROWTH_WITH_DEVICES)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
