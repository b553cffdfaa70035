"""Signals, threads and forks, each in a process of its own."""

import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np, pdev
from programs import HALVE
# A shell starts its background jobs with SIGINT ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
device = pdev.ParallelDevice(["CPU:0", "CPU:1"])
halve = device.replicate(HALVE)
halve(1.0)

def press(delay=0.05):
    threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()

def raises(error, action):
    try:
        action()
    except error as caught:
        return str(caught) or True
"""


def run(body, status=0):
    command = [sys.executable, "-B", "-c", PRELUDE + textwrap.dedent(body)]
    assert subprocess.run(command, cwd=Path(__file__).parent, timeout=120).returncode == status


def test_numpy_is_the_only_dependency():
    run("assert not {'tensorflow', 'ml_dtypes'} & set(sys.modules)")


def test_ctrl_c_cancels_and_the_gil_is_free():
    run("""
        for round in range(20):
            # A notebook does this before each cell.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            assert raises(KeyboardInterrupt, lambda: (press(round / 1000), halve(np.inf)))
            assert float(halve(3.0).components[1]) == 0.75
    """)


def test_a_handler_of_the_users_gets_one_chance():
    run("""
        presses = []
        signal.signal(signal.SIGINT, lambda *_: presses.append(time.monotonic()))
        start = time.monotonic()
        press(0.1), press(0.6)
        assert raises(pdev.CancelledError, lambda: halve(np.inf))
        assert presses[0] > start + 0.6
    """)


def test_ctrl_c_ends_the_wait_for_another_thread():
    run("""
        threading.Thread(target=halve, args=(np.inf,), daemon=True).start()
        def call_forever():
            while True:
                halve(1.0)
        assert raises(KeyboardInterrupt, lambda: (press(0.3), call_forever()))
    """)


def test_threads_share_a_function():
    run("""
        from concurrent.futures import ThreadPoolExecutor
        results = ThreadPoolExecutor(4).map(lambda x: halve(np.float32(x)), range(1, 2000))
        assert [float(y.components[1]) for y in results] == list(np.frexp(range(1, 2000))[0])
    """)


@pytest.mark.parametrize(
    "action",
    [
        "halve(1.0)",
        "halve(np.inf)",
        "device.replicate(HALVE + f'// {time.time()}')(1.0)",
        "device.broadcast(pdev.from_dlpack(np.ones(9)))",
        "np.from_dlpack(pdev.tensor(1.0))",
        "raises(pdev.NotFoundError, lambda: pdev.ParallelDevice(['TPU:0']))",
        "pdev.save(folder + '/saved.npz', {'x': np.ones(1 << 18)})",
    ],
)
def test_an_exit_while_daemon_threads_are_busy(action, tmp_path):
    run(f"""
        folder = os.environ["TMPDIR"] = {str(tmp_path)!r}
        def serve():
            while True:
                {action}
        # Python ends a thread only if it asks for the GIL while this is being destroyed.
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)
        sys.slow = Slow()
        # So that threads also stop in the Python code that the module calls.
        sys.setswitchinterval(1e-6)
        for _ in range(3):
            threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.1)
    """)
    assert not list(tmp_path.glob(".pdev-*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_save(number, tmp_path):
    body = f"""
        def watch():
            while not any(name.endswith(".tmp") for name in os.listdir({str(tmp_path)!r})):
                pass
            os.kill(os.getpid(), {int(number)})
        threading.Thread(target=watch, daemon=True).start()
        values = {{"x": pdev.tensor(np.ones(1 << 21))}}
        while True:
            pdev.save({str(tmp_path / "saved.npz")!r}, values)
    """
    run(body, status=-number)
    assert not list(tmp_path.glob(".pdev-*"))


def test_a_fork_during_a_call():
    run("""
        x = device.device_ids
        threading.Thread(target=halve, args=(np.inf,), daemon=True).start()
        time.sleep(0.1)
        if os.fork() == 0:
            for action in lambda: halve(1.0), lambda: device.unpack(x), lambda: repr(x):
                assert "before a fork" in raises(pdev.UnsupportedError, action)
            own = pdev.ParallelDevice(["CPU:0", "CPU:1"]).replicate(HALVE)
            assert float(own(3.0).components[1]) == 0.75
            assert raises(KeyboardInterrupt, lambda: (press(), own(np.inf)))
            sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    """)


def test_a_timeout_covers_the_wait_for_variables():
    run("""
        from programs import ACCUMULATE
        arguments = [np.ones(3, "f"), pdev.Variable(np.ones(3, "f"))]
        stuck, limited = (device.replicate(ACCUMULATE, timeout=t) for t in (None, 0.1))
        stuck(*arguments), limited(*arguments)
        for call in lambda: halve(np.inf), lambda: stuck(*arguments):
            threading.Thread(target=call, daemon=True).start()
            time.sleep(0.2)
        assert raises(TimeoutError, lambda: limited(*arguments))
    """)


def test_configure():
    run("""
        pdev.configure(cpu_devices=3)
        assert len(pdev.list_devices()) == 3
        assert raises(pdev.NotFoundError, lambda: pdev.Mesh(data=4))
        assert "another context" in raises(ValueError, lambda: halve(pdev.tensor(1.0)))
    """)
