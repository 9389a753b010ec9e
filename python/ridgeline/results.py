"""What searching and enrolling give. Each keeps the API's own `message`, which has every field."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .errors import Error, of_failure
from .tables import frame, word
from .v1 import enroll_pb2, search_pb2

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Candidate:
    """A lead for an examiner, never an identification."""

    #: From 1.
    rank: int
    subject: str
    #: The ANSI/NIST position code, or 0 when it is unknown.
    finger: int
    #: The print's id.
    print: str
    #: In bits: one impostor in 1,024 scores 10 or more.
    score: float
    #: How many of the searched prints are expected to score this well by chance.
    expected_false_matches: float
    message: search_pb2.Candidate = field(repr=False, compare=False)


class Result:
    """The search of one probe.

    If it failed, `error` says why, and the other properties raise that error, so that a search
    that was never made cannot be read as one that found nobody.
    """

    def __init__(self, probe: str, record: str, outcome: search_pb2.SearchResult | Error) -> None:
        #: The file's path.
        self.probe = probe
        #: Which record of a transaction, or finger of a slap, this is. Empty for a single print.
        self.record = record
        self.error = outcome if isinstance(outcome, Error) else None
        self._outcome = outcome

    @classmethod
    def of(cls, probe: str, answer: search_pb2.ProbeResult) -> "Result":
        outcome = answer.result if answer.HasField("result") else of_failure(answer.failure)
        return cls(probe, answer.record, outcome)

    @property
    def message(self) -> search_pb2.SearchResult:
        if isinstance(self._outcome, Error):
            raise type(self._outcome)(f"{self._place()}: {self._outcome}")
        return self._outcome

    @property
    def candidates(self) -> list[Candidate]:
        """Best first."""
        return [
            Candidate(
                found.rank,
                found.print.subject,
                found.print.finger,
                found.print.id,
                found.score,
                found.expected_false_matches,
                found,
            )
            for found in self.message.candidates
        ]

    @property
    def iq(self) -> float:
        """The index score, in bits, that the probe's mate is expected to reach."""
        return self.message.iq

    @property
    def searched(self) -> int:
        """How many prints were scored."""
        return self.message.coverage.searched

    @property
    def complete(self) -> bool:
        """Whether every shard answered. Only `allow_partial` lets it be false."""
        return self.message.coverage.complete

    @property
    def truncated(self) -> bool:
        """Whether `max_shortlist` cut the shortlist."""
        return self.message.truncated

    @property
    def notes(self) -> list[str]:
        """What the file holds that was not used."""
        return list(self.message.notes)

    def __repr__(self) -> str:
        outcome = f"error={self.error!r}" if self.error else f"candidates={self.candidates!r}"
        return f"Result({self._place()!r}, {outcome})"

    def _place(self) -> str:
        return f"{self.probe}, {self.record}" if self.record else self.probe


@dataclass(frozen=True)
class Enrolment:
    """What became of one print, or of a file that gave none."""

    path: str
    record: str
    #: added, updated, unchanged, skipped, held or failed.
    status: str
    subject: str
    finger: int
    #: The print's id. Empty if it is not in the gallery.
    print: str
    #: Why it was skipped or held.
    reason: str
    #: What somebody should look at, such as fingers out of sequence.
    notes: list[str]
    error: Error | None
    message: enroll_pb2.Enrolment = field(repr=False, compare=False)

    @classmethod
    def of(cls, path: str, answer: enroll_pb2.Enrolment) -> "Enrolment":
        return cls(
            path,
            answer.record,
            word(answer.Status.DESCRIPTOR, answer.status) or "",
            answer.print.subject,
            answer.print.finger,
            answer.print.id,
            answer.reason,
            list(answer.notes),
            of_failure(answer.failure) if answer.HasField("failure") else None,
            answer,
        )


_PRINT_COLUMNS = {"subject": "string", "finger": "Int64", "print": "string"}


def results_frame(results: list[Result]) -> "DataFrame":
    """A row for each candidate. A probe that has none, or that failed, has one row too."""
    of_search = {
        "iq": "float64",
        "searched": "Int64",
        "complete": "boolean",
        "truncated": "boolean",
    }

    def rows(result: Result) -> Iterator[dict[str, Any]]:
        row: dict[str, Any] = {"probe": result.probe, "record": result.record}
        if result.error:
            yield row | {"error": str(result.error)}
            return
        row |= {name: getattr(result, name) for name in of_search}
        yield from [row | vars(candidate) for candidate in result.candidates] or [row]

    columns = {"probe": "string", "record": "string", "rank": "Int64"} | _PRINT_COLUMNS
    columns |= {"score": "float64", "expected_false_matches": "float64"} | of_search
    return frame((row for result in results for row in rows(result)), columns | {"error": "string"})


def enrolments_frame(enrolments: list[Enrolment]) -> "DataFrame":
    columns = {"path": "string", "record": "string", "status": "string"} | _PRINT_COLUMNS
    columns |= {"reason": "string", "notes": "object", "error": "string"}
    return frame(
        (vars(row) | {"error": row.error and str(row.error)} for row in enrolments), columns
    )
