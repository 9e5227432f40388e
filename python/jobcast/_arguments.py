"""Turns the arguments of a function into a command line."""

from __future__ import annotations

import datetime
import numbers
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ._types import Frame
from .options import _SWITCHES


class CommandLine:
    """Makes the words of one command. Tables among its arguments become files in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._frames = 0

    def words(self, inputs: object, options: Mapping[str, object]) -> list[str]:
        # After `=` and after `--`, text that begins with a dash is not taken for a flag.
        flags = [flag for name, value in options.items() for flag in self._flags(name, value)]
        return [*flags, "--", *(self._text(one) for one in _each(inputs))]

    def _flags(self, name: str, value: object) -> list[str]:
        flag = "--" + name.removesuffix("_").replace("_", "-")
        if value is None:
            return []
        if name in _SWITCHES:
            if value not in (True, False):
                raise TypeError(f"{name} is {value!r}; expected True or False")
            return [flag] if value else []
        if isinstance(value, Mapping):
            entries = ((key, map(self._text, _each(one))) for key, one in value.items())
            return [f"{flag}={key}={','.join(texts)}" for key, texts in entries]
        values = _each(value)
        if not values:
            # Without the flag, a filter that keeps nothing would keep everything.
            raise ValueError(f"{name} is empty; give None for its default")
        # Flags that name one table, such as --org and --rates, read CSV.
        return [f"{flag}={self._text(one, frame_as_csv=True)}" for one in values]

    def _text(self, value: object, *, frame_as_csv: bool = False) -> str:
        if isinstance(value, (str, bytes, os.PathLike)):
            return os.fsdecode(value)
        if isinstance(value, Frame):
            return str(self._write(value, frame_as_csv))
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        if isinstance(value, datetime.date):
            return value.isoformat()
        if isinstance(value, datetime.timedelta):
            return f"{self._text(value.total_seconds())}s"
        if isinstance(value, datetime.tzinfo):
            return _zone_name(value)
        if isinstance(value, numbers.Number):
            return str(value)
        expected = "expected text, a path, a number, a time or a table"
        hint = "; call its collect()" if hasattr(value, "collect") else ""
        raise TypeError(f"{expected}, not {type(value).__name__}{hint}")

    def _write(self, frame: Frame, as_csv: bool) -> Path:
        self._frames += 1
        path = self._folder / f"frame-{self._frames}.{'csv' if as_csv else 'parquet'}"
        reader = pa.RecordBatchReader.from_stream(frame)
        schema = pa.schema([field.with_type(_plain(field.type)) for field in reader.schema])
        writer = pyarrow.csv.CSVWriter if as_csv else pyarrow.parquet.ParquetWriter
        with writer(str(path), schema) as file:
            for batch in reader:
                columns = [_plain_column(column) for column in batch.columns]
                file.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))
        return path


def _zone_name(zone: datetime.tzinfo) -> str:
    # zoneinfo calls the name `key`, and pytz `zone`.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    offset = zone.utcoffset(None)
    if name:
        return str(name)
    if offset is None:
        raise TypeError(f"{zone!r} has no name; give one such as ZoneInfo('Europe/Oslo')")
    return str(datetime.timezone(offset)).removeprefix("UTC") or "UTC"


def _each(value: object) -> list[object]:
    """The values in a list, a range, an array or a column; or else `value` itself."""
    is_column = getattr(value, "ndim", None) == 1 or len(getattr(value, "shape", ())) == 1
    is_one = isinstance(value, (str, bytes, Frame)) and not is_column
    return list(value) if isinstance(value, Iterable) and not is_one else [value]


def _plain(kind: pa.DataType) -> pa.DataType:
    """A type that pyarrow writes to any file, which the text and categories of Polars are not."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _plain_column(column: pa.Array[pa.Scalar[pa.DataType]]) -> pa.Array[pa.Scalar[pa.DataType]]:
    if isinstance(column, pa.DictionaryArray):
        return _plain_column(column.dictionary).take(column.indices)
    return column.cast(_plain(column.type))
