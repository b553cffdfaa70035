# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The exceptions, one for each code of the C API."""

import os


class Error(Exception):
    """A failure of the compiler or the runtime.

    `location` is `file:line:column` in the program, or None.
    """

    def __init__(self, message: str, location: str | None = None) -> None:
        super().__init__(message, location)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message


class InvalidArgumentError(Error, ValueError):
    """The program or an argument is bad."""


class NotFoundError(Error, LookupError):
    """There is no such device, plugin or compiler."""


class UnsupportedError(Error):
    """This machine, release or process cannot do it."""


class OutOfMemoryError(Error, MemoryError):
    """A device has no room."""


class ScopeError(Error):
    """TensorFlow has used a variable whose value `keep_on_devices` could not give it."""


class FailedCheckError(Error):
    """A check in the program failed, or its devices disagree."""


class DeadlineExceededError(Error, TimeoutError):
    """A call took longer than its timeout."""


class CancelledError(Error):
    """Ctrl-C ended a call, and its handler raised nothing."""


class CompilerWarning(UserWarning):
    """The program compiled, but may be slow or may hang."""


_BY_CODE = dict(
    enumerate(
        [
            InvalidArgumentError,
            NotFoundError,
            UnsupportedError,
            OutOfMemoryError,
            FailedCheckError,
            DeadlineExceededError,
            CancelledError,
        ],
        1,
    )
)


def from_status(code: int, message: bytes, location: bytes) -> Error:
    return _BY_CODE.get(code, Error)(os.fsdecode(message), os.fsdecode(location) or None)
