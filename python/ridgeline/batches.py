"""Sends many files, and gives their answers in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeAlias, TypeVar

from grpc import StatusCode

from .errors import Error, InvalidInput, Unavailable
from .inputs import Input
from .link import Retries
from .results import Enrolment, Result
from .tables import Table
from .v1 import enroll_pb2
from .v1.enroll_pb2 import EnrollRequest, EnrollResponse
from .v1.prints_pb2 import Failure
from .v1.search_pb2 import SearchRequest, SearchResponse

T = TypeVar("T")

#: Whether to show a bar (None: only on a terminal or in a notebook), or a function that is called
#: with the files done and the files in all.
Progress: TypeAlias = bool | None | Callable[[int, int], object]

SEARCHES_AT_ONCE = 4


def collect(
    answers: Generator[list[T], None, None],
    table: Table[T],
    total: int,
    label: str,
    progress: Progress,
) -> Table[T]:
    """Fills `table` from the answers for each file. An error that stops the batch carries it too."""
    # Importing it warns in a notebook that has no widgets.
    from tqdm.auto import tqdm

    hidden = (total < 2 or None) if progress is None else progress is not True
    with closing(answers), tqdm(desc=label, total=total, unit="file", disable=hidden) as bar:
        try:
            for done, answer in enumerate(answers, 1):
                table.extend(answer)
                bar.update()
                if callable(progress):
                    progress(done, total)
        except Error as error:
            error.done = table
            raise
    return table


def search(
    call: Callable[[SearchRequest], SearchResponse], inputs: list[Input], template: SearchRequest
) -> Generator[list[Result], None, None]:
    def one(file: Input) -> list[Result]:
        try:
            request = SearchRequest(file=file.load())
            request.MergeFrom(template)
            return [Result.of(file.name, probe) for probe in call(request).probes]
        except InvalidInput as error:
            return [Result(file.name, "", error)]

    with ThreadPoolExecutor(SEARCHES_AT_ONCE) as pool:
        running: deque[Future[list[Result]]] = deque()
        for file in inputs:
            if len(running) == SEARCHES_AT_ONCE:
                yield running.popleft().result()
            running.append(pool.submit(one, file))
        while running:
            yield running.popleft().result()


def enroll(
    call: Callable[[Iterator[EnrollRequest]], Iterable[EnrollResponse]],
    inputs: list[Input],
    template: EnrollRequest,
    new_retries: Callable[[], Retries],
) -> Generator[list[Enrolment], None, None]:
    """A stream that breaks is opened again. Enrolling a file twice changes nothing."""
    done, retries = 0, new_retries()
    while done < len(inputs):
        try:
            for enrolments in _enroll_stream(call, inputs[done:], template):
                yield [Enrolment.of(inputs[done].name, enrolment) for enrolment in enrolments]
                done, retries = done + 1, new_retries()
        except Error as error:
            retries.pause_or_raise(error)


def _enroll_stream(
    call: Callable[[Iterator[EnrollRequest]], Iterable[EnrollResponse]],
    inputs: list[Input],
    template: EnrollRequest,
) -> Iterator[Iterable[enroll_pb2.Enrolment]]:
    # For each input in turn: None once it is sent, or why it was not. gRPC's own thread fills it,
    # and takes files only as fast as the server works.
    turns: deque[Exception | None] = deque()

    def requests() -> Iterator[EnrollRequest]:
        for file in inputs:
            try:
                request = EnrollRequest(
                    file=file.load(), subject=file.subject or "", finger=file.finger
                )
            except (ValueError, TypeError) as error:
                turns.append(error)
                continue
            request.MergeFrom(template)
            turns.append(None)
            yield request

    def unsent() -> Iterator[list[enroll_pb2.Enrolment]]:
        while turns and turns[0] is not None:
            failure = Failure(
                code=StatusCode.INVALID_ARGUMENT.value[0], message=str(turns.popleft())
            )
            yield [enroll_pb2.Enrolment(status=enroll_pb2.Enrolment.STATUS_FAILED, failure=failure)]

    for answer in call(requests()):
        yield from unsent()
        turns.popleft()
        yield answer.enrolments
    yield from unsent()
    if turns:
        raise Unavailable("the server closed the stream early")
