"""Turns files, folders and tables into a list of files, by the command line's rules."""

import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from .errors import InvalidInput
from .v1.prints_pb2 import File

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_FILE_BYTES = 512 << 20
#: What file managers and archivers leave behind, besides names that begin with a dot.
LITTER = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir"),
    *("$recycle.bin", "system volume information"),
}
MANIFESTS = {".csv", ".tsv", ".xls", ".xlsx"}
NOTES = MANIFESTS | {".txt", ".md", ".json", ".log"}


@dataclass(frozen=True)
class Input:
    """One file, and what is known of it. A search uses only `ppi`."""

    path: str | os.PathLike[str]
    subject: str | None = None
    #: An ANSI/NIST position code.
    finger: int | None = None
    ppi: float | None = None
    #: The file's bytes, if they are in memory. `path` is then only its name.
    content: bytes | None = field(default=None, repr=False)
    #: Why it cannot be used. It keeps its place, to be reported in its turn.
    fault: str | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return os.fsencode(self.path).decode(errors="replace")

    def load(self) -> File:
        if self.fault:
            raise InvalidInput(self.fault)
        content = _read(Path(self.path)) if self.content is None else self.content
        return File(name=self.name, content=content, ppi=self.ppi)


Source: TypeAlias = str | os.PathLike[str] | Input
Sources: TypeAlias = Union[Source, Iterable[Source], "DataFrame"]


def gather(sources: Sources, **given: Any) -> list[Input]:
    """`given` are fields of `Input`, which override each file's own unless they are None."""
    if isinstance(sources, bytes | bytearray) or hasattr(sources, "read"):
        raise InvalidInput("give a path, or ridgeline.Input(name, content=...) for bytes")
    found: Iterable[Any]
    if isinstance(sources, str | os.PathLike | Input):
        found = [sources]
    elif hasattr(sources, "columns"):
        found = _rows(sources, needs_subjects="subject" in given and given["subject"] is None)
    else:
        found = sources
    given = {name: value for name, value in given.items() if value is not None}
    return [replace(file, **given) for source in found for file in _files(source)]


def checked_for_enrolment(inputs: list[Input], by_name: bool) -> list[Input]:
    """Refuses what would put a print under the wrong subject."""
    sharers: dict[str, dict[str, str]] = defaultdict(dict)
    for file in inputs:
        exists = file.content is not None or os.path.exists(file.path)
        if by_name and file.subject is None and exists and not file.fault:
            sharers[_stem(file)][os.path.realpath(file.path)] = file.name

    def fault(file: Input) -> str | None:
        if file.finger is not None and not (
            isinstance(file.finger, int | Integral) and 0 <= file.finger < 256
        ):
            return f"the finger {file.finger!r} is not an ANSI/NIST position code"
        if file.subject is None:
            if len(sharers[_stem(file)]) > 1:
                own = os.path.realpath(file.path)
                other = next(name for path, name in sharers[_stem(file)].items() if path != own)
                return f"its name would give it the same subject as {other}; give subjects"
        elif not isinstance(file.subject, str):
            return (
                f"the subject {file.subject!r} is not text, and may have lost its leading zeros; "
                "read tables with dtype=str"
            )
        elif not file.subject.strip():
            return "the subject is empty"
        return None

    return [replace(file, fault=file.fault or fault(file)) for file in inputs]


def _stem(file: Input) -> str:
    return unicodedata.normalize("NFC", Path(file.name.replace("\\", "/")).stem.strip())


def _rows(table: Any, needs_subjects: bool) -> Iterator[Input]:
    table = table.rename(columns=lambda name: str(name).strip().lower())
    if "path" not in table.columns:
        raise InvalidInput("the table needs the column path, and may have subject, finger and ppi")
    rows: list[Mapping[str, Any]] = (
        table.astype(object).where(table.notna(), None).to_dict("records")
    )
    has_subjects = needs_subjects and any(row.get("subject") not in (None, "") for row in rows)
    for row in rows:
        path, subject, finger, ppi = (
            None if row.get(name) == "" else row.get(name)
            for name in ("path", "subject", "finger", "ppi")
        )
        file = Input(
            path if isinstance(path, os.PathLike) else str(path or ""), subject, _number(finger)
        )
        if path is None:
            yield replace(file, fault="the row has no path")
        elif has_subjects and subject is None:
            yield replace(file, fault="the row has no subject, and other rows have")
        elif isinstance(_number(ppi), int | float | None):
            yield replace(file, ppi=_number(ppi))
        else:
            yield replace(file, fault=f"the ppi {ppi!r} is not a number")


def _number(cell: Any) -> Any:
    """A cell as a number, if it is one. pandas makes floats of a column that has a gap."""
    try:
        number = float(cell)
    except (TypeError, ValueError):
        return cell
    return int(number) if number.is_integer() else number


def _files(source: Source) -> list[Input]:
    if isinstance(source, Input):
        return [source]
    if os.path.isdir(source):
        files = list(_walk(Path(source), set()))
        notes = [file.name for file in files if Path(file.path).suffix.lower() in NOTES]
        if notes:
            warnings.warn(
                f"passed over lists and notes ({len(notes)}), such as {notes[0]}", stacklevel=5
            )
        files = [file for file in files if Path(file.path).suffix.lower() not in NOTES]
        return files or [Input(source, fault="the folder holds no prints")]
    if Path(source).suffix.lower() in MANIFESTS:
        raise InvalidInput(
            f"{os.fspath(source)} is a manifest: read it with pandas and pass the table, "
            "or give it to the ridgeline command"
        )
    return [Input(source)]


def _walk(path: Path, seen: set[Path]) -> Iterator[Input]:
    """Links may lead to a folder twice, or in a circle."""
    if not os.path.isdir(path):
        yield Input(path)
    elif path.resolve() not in seen:
        seen.add(path.resolve())
        try:
            names = sorted(os.listdir(path))
        except OSError as error:
            yield Input(path, fault=f"cannot be read: {error.strerror}")
            return
        for name in names:
            if not name.startswith(".") and name.lower() not in LITTER:
                yield from _walk(path / name, seen)


def _read(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        # Opening a pipe could wait for ever.
        if not path.is_file():
            raise InvalidInput("not a regular file")
        if size > MAX_FILE_BYTES:
            raise InvalidInput(f"the file is past the limit of {MAX_FILE_BYTES >> 20} MiB")
        return path.read_bytes()
    except FileNotFoundError:
        raise InvalidInput("no such file") from None
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None
