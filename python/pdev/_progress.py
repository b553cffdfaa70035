# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Shows that a long compile is under way."""

import itertools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

#: Seconds before the first word, on a terminal or in a notebook, and in a log.
_WATCHED_DELAY, _LOGGED_DELAY = 3, 15


def _show(title: str, ended: threading.Event) -> None:
    stream = sys.stderr
    if not stream.isatty() and "ipykernel" not in sys.modules:
        if not ended.wait(_LOGGED_DELAY):
            print(f"pdev: still compiling {title}", file=stream, flush=True)
        return
    if ended.wait(_WATCHED_DELAY):
        return
    for seconds in itertools.count(_WATCHED_DELAY):
        line = f"pdev: compiling {title} for {seconds} s"
        print(f"\r{line}", end="", file=stream, flush=True)
        if ended.wait(1):
            print(f"\r{' ' * len(line)}\r", end="", file=stream, flush=True)
            return


@contextmanager
def showing_progress(title: str) -> Iterator[None]:
    ended = threading.Event()
    thread = threading.Thread(target=_show, args=(title, ended), daemon=True)
    if sys.stderr:
        thread.start()
    try:
        yield
    finally:
        ended.set()
        if thread.is_alive():
            thread.join()
