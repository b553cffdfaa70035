# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times the all-reduce and a training step between two local processes, beside their peers."""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import reference
import tf_export
from check import result_error
from product import SHARDED, plan, stage
from workloads import DEVICES, WORKLOADS, Workload, make_inputs

ROUNDS, CALLS, WANTED = 3, 100, 1.5
TRANSPORTS = {"shared memory": "vader", "TCP": "tcp"}


def mpirun(transport: str) -> list[str]:
    settings = {"btl": f"self,{transport}", "pml": "ob1"}
    settings |= {"oob_tcp_if_include": "lo", "btl_tcp_if_include": "lo"}
    command = ["mpirun", "--host", f"localhost:{DEVICES}", "--bind-to", "hwthread"]
    command += ["--allow-run-as-root"] if os.geteuid() == 0 else []
    return [
        *command,
        *(x for pair in settings.items() for x in ("--mca", *pair)),
        "-np",
        str(DEVICES),
    ]


def time_ours(workload: Workload, transport: str) -> float:
    inputs = make_inputs(workload)
    tasks = ",".join(f"/job:worker/task:{i}/device:CPU:0" for i in range(DEVICES))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.mlir").write_text(tf_export.to_mlir(workload))
        flags = ["--devices", tasks, *plan(SHARDED, workload)[2:], *stage(workload, inputs, folder)]
        command = ["pd-run", "model.mlir", *flags, "--output-dir=.", f"--benchmark={CALLS}"]
        line = subprocess.check_output([*mpirun(transport), *command], cwd=folder)
        got = [np.load(folder / f"result_{k}.npy") for k in range(len(workload.results))]
    result_error(workload, inputs, reference.evaluate(workload, inputs), got)
    return float(json.loads(line)["median_us"])


def find_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def time_tensorflow(workload: Workload) -> float:
    cluster = {"worker": [f"127.0.0.1:{find_port()}" for _ in range(DEVICES)]}
    command = [
        sys.executable,
        str(Path(__file__).with_name("tf_worker.py")),
        workload.name,
        str(CALLS),
    ]
    workers = []
    for index in range(DEVICES):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        settings = {"TF_CONFIG": config, "TF_CPP_MIN_LOG_LEVEL": "3", "no_proxy": "127.0.0.1"}
        workers.append(subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE))
    try:
        return [float(worker.communicate(timeout=300)[0]) for worker in workers][0]
    finally:
        for worker in workers:
            worker.kill()


def main() -> None:
    for label, transport in TRANSPORTS.items():
        print(f"All-reduce over {label}", flush=True)
        subprocess.run([*mpirun(transport), "pd-allreduce"], check=True)
    for workload in (WORKLOADS["mlp_train"], WORKLOADS["mlp_train_small"]):
        rounds = [
            [time_tensorflow(workload), *(time_ours(workload, way) for way in TRANSPORTS.values())]
            for _ in range(ROUNDS)
        ]
        theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
        print(f"{workload.name}: TensorFlow {theirs:.0f} us")
        for label, own in zip(TRANSPORTS, ours, strict=True):
            verdict = " (missed)" if theirs / own < WANTED else ""
            print(f"  over {label}: {own:.0f} us, {theirs / own:.2f} times as fast{verdict}")


if __name__ == "__main__":
    main()
