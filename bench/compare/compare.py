# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Benchmarks ParallelDevice side by side with TensorFlow, JAX, OpenVINO and IREE."""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import reference
import report
import targets
from check import model_error, result_error
from floor import measure_limits
from models import MODELS, Model
from peer import MODEL_SYSTEMS, PEERS, Peer, peers_for
from product import PRODUCTS, Product, products_for, stage
from system import HERE, Failure, Measurement, System
from worker import LONG_CALL_US
from workloads import WORKLOADS, Array, Workload, make_inputs

ROUNDS = 5
ROUND_S = 0.3
SYSTEMS = (*MODEL_SYSTEMS, *PEERS, *PRODUCTS)
ALL: dict[str, Workload | Model] = {**MODELS, **WORKLOADS}

#: Gives the error of a system's results, or raises.
Check = Callable[[list[Array]], float]


@contextlib.contextmanager
def _recording_failure(system: System) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        system.measurement.failure = str(failure)


def _get_python(system: str, options: argparse.Namespace) -> str:
    if "jax" in system:
        return str(options.jax_python)
    return str(options.keras_python) if system in MODEL_SYSTEMS else sys.executable


def _add_products(
    workload: Workload, options: argparse.Namespace, folder: Path, systems: list[System]
) -> Check:
    inputs = make_inputs(workload)
    argv = stage(workload, inputs, folder)
    target = ["--target-cpu", options.target_cpu] if options.target_cpu else []
    for name in filter(options.systems.count, products_for(workload)):
        systems.append(Product(name, options.pd_run, target, argv, workload, folder))
    return partial(result_error, workload, inputs, reference.evaluate(workload, inputs))


def _compare_with_first(model: Model) -> Check:
    first: list[Array] = []

    def check(results: list[Array]) -> float:
        first[:] = first or results
        return model_error(model, first, results)

    return check


def measure(
    workload: Workload | Model, options: argparse.Namespace, folder: Path
) -> dict[str, Measurement]:
    """Checks every system's results, then times the correct ones in turns."""
    systems: list[System] = []

    def working() -> list[System]:
        return [system for system in systems if not system.measurement.failure]

    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        for name in filter(options.systems.count, peers_for(workload)):
            peer = Peer(name, _get_python(name, options), workload, folder)
            stack.callback(peer.close)
            systems.append(peer)
        if isinstance(workload, Model):
            check = _compare_with_first(workload)
        else:
            check = _add_products(workload, options, folder, systems)

        # The processes start together; from here on only one runs at a time.
        for system in systems:
            with _recording_failure(system):
                system.wait_until_ready()
        for system in working():
            with _recording_failure(system):
                system.measurement.result_error = check(system.first_call())
        for index in range(ROUNDS):
            for system in working()[:: -1 if index % 2 else 1]:
                if min(system.measurement.rounds_us, default=0) >= LONG_CALL_US:
                    continue
                time.sleep(0.1)  # The previous system's threads stop spinning.
                with _recording_failure(system):
                    system.measurement.rounds_us.append(system.time_round(ROUND_S))
    return {system.name: system.measurement for system in systems}


def _executable(name: str) -> str:
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not an executable")
    return os.path.abspath(path)


def _workloads(names: str) -> list[Workload | Model]:
    wanted = {"models": list(MODELS), "layers": list(WORKLOADS)}.get(names, names.split(","))
    if unknown := set(wanted) - set(ALL):
        raise argparse.ArgumentTypeError(f"no {sorted(unknown)} among {', '.join(ALL)}")
    return [workload for name, workload in ALL.items() if name in wanted]


def _systems(names: str) -> list[str]:
    if unknown := set(names.split(",")) - set(SYSTEMS):
        raise argparse.ArgumentTypeError(f"no {sorted(unknown)} among {', '.join(SYSTEMS)}")
    return names.split(",")


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, choices = parser.add_argument, "models, layers, or some of %(default)s"
    add("--pd-run", type=_executable, default="build/bin/pd-run", metavar="PATH")
    add("--only", type=_workloads, default=",".join(ALL), metavar="A,B", help=choices)
    add("--keras-python", default=sys.executable, metavar="PATH", help="with pdev and OpenVINO")
    add("--jax-python", default=sys.executable, metavar="PATH", help="with JAX and Keras")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    add("--systems", type=_systems, default=",".join(SYSTEMS), metavar="A,B", help="%(default)s")
    add("--target-cpu", metavar="CPU", help="what pd-run compiles for; the peers keep to the host")
    add("--work-dir", type=Path, metavar="DIR", help="keep the models, inputs and logs here")
    return parser.parse_args()


def main() -> int:
    options = _parse_options()
    with tempfile.TemporaryDirectory(prefix="pd-bench-") as scratch:
        work_dir = (options.work_dir or Path(scratch)).resolve()
        names = [workload.name for workload in options.only if workload.name in WORKLOADS]
        command = [sys.executable, "-B", str(HERE / "tf_export.py"), str(work_dir), *names]
        if names and (export := subprocess.run(command, capture_output=True, text=True)).returncode:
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
        any(
            row.systems[name].failure
            for row in rows
            for name in row.systems
            if name in targets.OURS
        )
    )


if __name__ == "__main__":
    sys.exit(main())
