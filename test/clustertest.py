"""Starts ranks of Open MPI on loopback."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

TRANSPORTS = ["vader", "tcp"]


def get_settings(transport):
    settings = {"btl": f"self,{transport}", "pml": "ob1", "mpi_yield_when_idle": "1"}
    settings |= {"oob_tcp_if_include": "lo", "btl_tcp_if_include": "lo"}
    # Jobs that start together race to make the default folder.
    settings["orte_top_session_dir"] = f"{tempfile.gettempdir()}/ompi-{os.getpid()}"
    # Otherwise it takes seconds to end a job.
    return settings | {"odls_base_sigkill_timeout": "0"}


def mpirun(ranks, transport="vader"):
    command = ["mpirun", "--host", f"localhost:{ranks}", "--bind-to", "none"]
    command += ["--allow-run-as-root"] if os.geteuid() == 0 else []
    command += [word for pair in get_settings(transport).items() for word in ("--mca", *pair)]
    return [*command, "-np", str(ranks)]


def device(task, name="CPU:0"):
    return f"/job:worker/task:{task}/device:{name}"


def devices(*tasks, kind="CPU"):
    """A task that repeats gives its next device."""
    names = [device(task, f"{kind}:{tasks[:i].count(task)}") for i, task in enumerate(tasks)]
    return ["--devices", ",".join(names)]


def run_ranks(ranks, command, cwd, transport="vader"):
    """Gives each rank's exit status and output. A shell expands `{rank}` in `command`."""
    words = " ".join(f'"{word}"' for word in command).replace("{rank}", "$OMPI_COMM_WORLD_RANK")
    script = f"{words} > log$OMPI_COMM_WORLD_RANK 2>&1; echo $? >> log$OMPI_COMM_WORLD_RANK"
    subprocess.run(
        [*mpirun(ranks, transport), "sh", "-c", script], cwd=cwd, timeout=100, check=True
    )
    logs = [Path(cwd, f"log{rank}").read_text().strip().rpartition("\n") for rank in range(ranks)]
    return [(int(status), text) for text, _, status in logs]


@contextmanager
def start(ranks, command, cwd, transport="vader"):
    """Gives the job, and a function that signals one of its ranks."""
    script = 'echo $$ > pid$OMPI_COMM_WORLD_RANK; exec "$@"'
    command = [*mpirun(ranks, transport), "sh", "-c", script, "sh", *command]
    with subprocess.Popen(command, cwd=cwd, stderr=subprocess.PIPE, text=True) as job:
        try:
            yield (
                job,
                lambda rank, number: os.kill(int(Path(cwd, f"pid{rank}").read_text()), number),
            )
        finally:
            job.send_signal(signal.SIGTERM)


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never came"
        time.sleep(0.005)
