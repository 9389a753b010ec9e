"""What can go wrong, by what the caller should do about it."""

from collections.abc import Sequence
from typing import Any

from grpc import StatusCode

from .v1.prints_pb2 import Failure


class Error(Exception):
    """A call failed. Its text is one line that names the cause."""

    #: What a batch had finished when this error stopped it.
    done: Sequence[Any] = ()


class InvalidInput(Error, ValueError):
    """A file or an argument is at fault."""


class NotFound(Error):
    """There is no such gallery, subject, print or case."""


class Refused(Error):
    """Something must change first, such as an empty gallery or a full disk."""


class NotAllowed(Error):
    """The token is not valid, or lacks the right."""


class Overloaded(Error):
    """The server's queue stayed full."""


class Unavailable(Error):
    """No server could be reached, or a part of the cluster is missing."""


class TimedOut(Error):
    """The time ran out. A write may have been made."""


_BY_CODE: dict[StatusCode, type[Error]] = {
    StatusCode.INVALID_ARGUMENT: InvalidInput,
    StatusCode.OUT_OF_RANGE: InvalidInput,
    StatusCode.NOT_FOUND: NotFound,
    StatusCode.FAILED_PRECONDITION: Refused,
    StatusCode.UNAUTHENTICATED: NotAllowed,
    StatusCode.PERMISSION_DENIED: NotAllowed,
    StatusCode.RESOURCE_EXHAUSTED: Overloaded,
    StatusCode.UNAVAILABLE: Unavailable,
    StatusCode.DEADLINE_EXCEEDED: TimedOut,
}


def of_status(code: StatusCode, message: str) -> Error:
    return _BY_CODE.get(code, Error)(message)


def of_failure(failure: Failure) -> Error:
    code = next((code for code in StatusCode if code.value[0] == failure.code), StatusCode.UNKNOWN)
    return of_status(code, failure.message)
