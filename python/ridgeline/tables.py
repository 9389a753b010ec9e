"""Lists that go straight into pandas."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")

#: By protobuf's kinds of value. These types of pandas keep whole numbers whole beside a gap.
_COLUMN_TYPES = {
    FieldDescriptor.CPPTYPE_BOOL: "boolean",
    FieldDescriptor.CPPTYPE_INT32: "Int64",
    FieldDescriptor.CPPTYPE_INT64: "Int64",
    FieldDescriptor.CPPTYPE_UINT32: "Int64",
    FieldDescriptor.CPPTYPE_UINT64: "UInt64",
    FieldDescriptor.CPPTYPE_FLOAT: "float64",
    FieldDescriptor.CPPTYPE_DOUBLE: "float64",
    FieldDescriptor.CPPTYPE_ENUM: "string",
    FieldDescriptor.CPPTYPE_STRING: "string",
}


class Table(list[T]):
    """A list, with `to_pandas`."""

    def __init__(self, items: Iterable[T], convert: Callable[[list[T]], "DataFrame"]) -> None:
        super().__init__(items)
        self._convert = convert

    def to_pandas(self) -> "DataFrame":
        return self._convert(self)


def frame(rows: Iterable[Mapping[str, Any]], columns: Mapping[str, str]) -> "DataFrame":
    """`columns` gives the type of each. A row may lack some."""
    try:
        import pandas
    except ImportError:
        raise ImportError("to_pandas needs pandas: pip install pandas") from None
    rows = list(rows)
    return pandas.DataFrame(
        {
            name: pandas.Series([row.get(name) for row in rows], dtype=kind)
            for name, kind in columns.items()
        }
    )


def to_pandas(messages: Iterable[Message], kind: type[Message] | None = None) -> "DataFrame":
    """A row for each of any of the API's messages. With `kind`, an empty table has columns too.

    A message within a message gives columns such as `print.subject`. An enumeration gives words.
    """
    messages = list(messages)
    first = kind or next(iter(messages), None)
    paths = _paths(first.DESCRIPTOR, ()) if first is not None else ()
    columns = {".".join(field.name for field in path): path for path in paths}
    rows = ({name: _cell(message, path) for name, path in columns.items()} for message in messages)
    return frame(rows, {name: _column_type(path[-1]) for name, path in columns.items()})


def word(enumeration: Any, number: int) -> str | None:
    """`added` for STATUS_ADDED. A value from a newer server gives its number."""
    value = enumeration.values_by_number.get(number)
    if value is None:
        return str(number)
    name: str = value.name.lower().split("_", sum(map(str.isupper, enumeration.name)))[-1]
    return None if name == "unspecified" else name


def _paths(descriptor: Any, above: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    for field in descriptor.fields:
        if field.message_type and not field.is_repeated and field not in above:
            yield from _paths(field.message_type, (*above, field))
        else:
            yield (*above, field)


def _column_type(field: Any) -> str:
    if field.is_repeated or field.type == FieldDescriptor.TYPE_BYTES:
        return "object"
    return _COLUMN_TYPES.get(field.cpp_type, "object")


def _cell(value: Any, path: tuple[Any, ...]) -> Any:
    for field in path:
        if field.has_presence and not value.HasField(field.name):
            return None
        value = getattr(value, field.name)
    if field.is_repeated:
        return dict(value) if isinstance(value, Mapping) else list(value)
    return word(field.enum_type, value) if field.enum_type else value
