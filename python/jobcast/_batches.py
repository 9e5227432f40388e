"""Runs the program, and reads its result as an Arrow stream."""

from __future__ import annotations

import io
import select
import subprocess
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from ._arguments import CommandLine
from ._messages import Error, report
from ._program import program

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer
    from typing_extensions import Self

    from ._types import Frame


_POLL_MS = 200


class _InterruptiblePipe(io.RawIOBase):
    """A pipe whose reader returns to Python while it waits, so that SIGINT raises its exception.

    A blocked read would not, once Polars has installed its own handler of that signal.
    """

    def __init__(self, pipe: io.FileIO) -> None:
        self._pipe = pipe
        self._poll = select.poll()
        self._poll.register(pipe, select.POLLIN)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int | None:
        while not self._poll.poll(_POLL_MS):
            pass
        return self._pipe.readinto(buffer)

    def close(self) -> None:
        self._pipe.close()
        super().close()


class BatchReader:
    """The result of a running command, as an iterator of `pyarrow.RecordBatch`.

    The program works only as fast as its batches are taken. After the last one come its notes, or
    its failure: a result never just ends early. Closing or dropping the reader ends the program.
    """

    schema: pa.Schema
    """The columns, which are known even if there is no row."""

    def __init__(
        self, command: str, inputs: object, options: Mapping[str, Any], sql: str | None = None
    ) -> None:
        resources = ExitStack()
        self._release = weakref.finalize(self, resources.close)
        self._stream: pa.RecordBatchReader | None = None
        self._is_complete = False
        try:
            self._start(resources, command, inputs, options, sql)
        except BaseException:
            self.close()
            raise
        self.schema = pa.schema([])
        with self._reading():
            # A command that writes its result to a file prints nothing.
            if self._stdout.peek(1):
                self._stream = pa.ipc.open_stream(self._stdout)
                self.schema = self._stream.schema
            else:
                self._finish()

    def _start(
        self,
        resources: ExitStack,
        command: str,
        inputs: object,
        options: Mapping[str, Any],
        sql: str | None,
    ) -> None:
        # The program's own temporary files go here too, so none is left however it ends.
        scratch = tempfile.TemporaryDirectory(prefix="jobcast-", dir=options.get("temp_dir"))
        folder = Path(resources.enter_context(scratch))
        options = {**options, "temp_dir": folder}
        if sql is not None:
            # A word of a command line has a limited length, and other users can see it.
            options["file"] = folder / "query.sql"
            options["file"].write_text(sql, encoding="utf-8")
        words = CommandLine(folder).words(inputs, options)
        # A file, unlike a pipe, cannot fill up while the result is being read.
        self._stderr = folder / "stderr"
        with self._stderr.open("wb") as stderr:
            self._process = subprocess.Popen(
                [str(program()), command, "--format=arrow", *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
                bufsize=0,
            )
        self._stdout = io.BufferedReader(
            _InterruptiblePipe(cast("io.FileIO", self._process.stdout))
        )
        # These run in the opposite order. On SIGTERM the program leaves each store whole.
        resources.callback(self._process.wait)
        resources.callback(self._stdout.close)
        resources.callback(self._process.terminate)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Ends the program on any exception. If the stream broke off, the program tells why."""
        try:
            yield
        except (pa.ArrowInvalid, OSError) as error:
            self._finish()
            self._is_complete = False
            raise Error(f"the program's result is not a whole Arrow stream: {error}") from None
        except BaseException:
            self.close()
            raise

    def _finish(self) -> None:
        """Waits for the program, and passes on what it said."""
        try:
            self._stdout.close()
            status = self._process.wait()
            stderr = self._stderr.read_text(encoding="utf-8", errors="replace")
        finally:
            self.close()
        report(stderr, status)
        self._is_complete = True

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pa.RecordBatch:
        if self._is_complete:
            raise StopIteration
        if self._stream is None:
            raise ValueError("the reader was closed before the end of its result")
        with self._reading():
            batch = next(iter(self._stream), None)
        if batch is None:
            self._finish()
            raise StopIteration
        return batch

    def read_all(self) -> pa.Table:
        """The batches that have not been taken yet, as one table."""
        with self:
            return pa.Table.from_batches(list(self), self.schema)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:  # noqa: ANN401
        """Lets DuckDB, Polars and pyarrow take the batches as they come."""
        if self._is_complete:
            raise ValueError("the result has been read; call sql_batches again")
        reader: Frame = pa.RecordBatchReader.from_batches(self.schema, self)
        return reader.__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        """Ends the program if it is still running, and deletes the temporary files."""
        self._stream = None
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
