"""Signals, threads and forks, each in a process of its own."""

import subprocess
import sys
import textwrap
from pathlib import Path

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


def run(body):
    command = [sys.executable, "-B", "-c", PRELUDE + textwrap.dedent(body)]
    subprocess.run(command, cwd=Path(__file__).parent, check=True, timeout=120)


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
