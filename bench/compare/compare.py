# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Benchmarks ParallelDevice side by side with TensorFlow, JAX and IREE on two CPU devices."""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import reference
import report
import targets
from check import result_error
from floor import measure_limits
from peer import PEERS, Peer, peers_for
from product import PRODUCTS, Product, products_for, stage
from system import HERE, Failure, Measurement, System
from workloads import WORKLOADS, Workload, make_inputs

ROUNDS = 5
ROUND_S = 0.3
SYSTEMS = (*PEERS, *PRODUCTS)


@contextlib.contextmanager
def _recording_failure(system: System) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        system.measurement.failure = str(failure)


def measure(
    workload: Workload, options: argparse.Namespace, folder: Path
) -> dict[str, Measurement]:
    """Checks every system's results, then times the correct ones in turns."""
    systems: list[System] = []

    def working() -> list[System]:
        return [system for system in systems if not system.measurement.failure]

    with contextlib.ExitStack() as stack:
        for name in filter(options.systems.count, peers_for(workload)):
            peer = Peer(name, sys.executable, workload, folder)
            stack.callback(peer.close)
            systems.append(peer)
        inputs = make_inputs(workload)
        expected = reference.evaluate(workload, inputs)
        argv = stage(workload, inputs, folder)
        target = ["--target-cpu", options.target_cpu] if options.target_cpu else []
        for name in filter(options.systems.count, products_for(workload)):
            systems.append(Product(name, options.pd_run, target, argv, workload, folder))

        # The processes start together; from here on only one runs at a time.
        for system in systems:
            with _recording_failure(system):
                system.wait_until_ready()
        for system in working():
            with _recording_failure(system):
                results = system.first_call()
                system.measurement.result_error = result_error(workload, inputs, expected, results)
        for index in range(ROUNDS):
            for system in working()[:: -1 if index % 2 else 1]:
                with _recording_failure(system):
                    system.measurement.rounds_us.append(system.time_round(ROUND_S))
    return {system.name: system.measurement for system in systems}


def _executable(name: str) -> str:
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not an executable")
    return os.path.abspath(path)


def _workloads(names: str) -> list[Workload]:
    if unknown := set(names.split(",")) - set(WORKLOADS):
        raise argparse.ArgumentTypeError(f"no {sorted(unknown)} among {', '.join(WORKLOADS)}")
    return [workload for name, workload in WORKLOADS.items() if name in names.split(",")]


def _systems(names: str) -> list[str]:
    if unknown := set(names.split(",")) - set(SYSTEMS):
        raise argparse.ArgumentTypeError(f"no {sorted(unknown)} among {', '.join(SYSTEMS)}")
    return names.split(",")


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--pd-run", type=_executable, default="build/bin/pd-run", metavar="PATH")
    add("--only", type=_workloads, default=",".join(WORKLOADS), metavar="A,B", help="%(default)s")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    add("--systems", type=_systems, default=",".join(SYSTEMS), metavar="A,B", help="%(default)s")
    add("--target-cpu", metavar="CPU", help="what pd-run compiles for; the peers keep to the host")
    add("--work-dir", type=Path, metavar="DIR", help="keep the models, inputs and logs here")
    return parser.parse_args()


def main() -> int:
    options = _parse_options()
    with tempfile.TemporaryDirectory(prefix="pd-bench-") as scratch:
        work_dir = (options.work_dir or Path(scratch)).resolve()
        names = [workload.name for workload in options.only]
        command = [sys.executable, "-B", str(HERE / "tf_export.py"), str(work_dir), *names]
        export = subprocess.run(command, capture_output=True, text=True)
        if export.returncode:
            sys.exit(f"{export.stderr}\nThe export failed; is TensorFlow installed?")
        limits = measure_limits(options.only, Path(options.pd_run).with_name("pd-limits"))
        rows = []
        for workload in options.only:
            print(f"{workload.name}...", file=sys.stderr)
            systems = measure(workload, options, work_dir / workload.name)
            rows.append(targets.Row(workload, limits.floor_us(workload), systems))
    print(report.markdown(rows, limits))
    if options.json:
        options.json.write_text(json.dumps(report.as_json(rows, limits), indent=2) + "\n")
    return int(
        any(row.systems[name].failure for row in rows for name in row.systems if name in PRODUCTS)
    )


if __name__ == "__main__":
    sys.exit(main())
