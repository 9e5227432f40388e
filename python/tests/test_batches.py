"""Reading a result in batches, and the ways in which that can end."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow as pa
import pytest

import jobcast

ENDLESS = "select * from generate_series(1, 1000000000000)"


@pytest.fixture
def children(monkeypatch):
    """The processes that the package starts."""
    started, popen = [], subprocess.Popen

    def start(*args, **kwargs):
        started.append(popen(*args, **kwargs))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start)
    return started


def test_a_large_result_comes_in_batches(log):
    query = "select * from generate_series(1, 100000)"
    with jobcast.sql_batches(log, query) as batches:
        sizes = [batch.num_rows for batch in batches]
    assert len(sizes) > 1 and sum(sizes) == 100_000
    assert pa.table(jobcast.sql_batches(log, query)).num_rows == 100_000


def test_a_reader_that_has_been_read_is_not_an_empty_table(log):
    batches = jobcast.sql_batches(log, "select * from jobs")
    assert pa.table(batches).num_rows == 250
    with pytest.raises(ValueError, match="has been read"):
        pa.table(batches)


def test_closing_or_dropping_a_reader_ends_the_program(log, children, temp):
    with jobcast.sql_batches(log, ENDLESS) as batches:
        next(batches)
        assert children[0].poll() is None
    with pytest.raises(ValueError, match="closed"):
        next(batches)
    next(jobcast.sql_batches(log, ENDLESS))
    assert [child.returncode is None for child in children] == [False, False]
    assert list(temp.iterdir()) == []


def test_a_failure_after_the_first_batch_raises(log):
    query = "select 1 / (value - 50000) from generate_series(1, 100000)"
    batches = jobcast.sql_batches(log, query, threads=1)
    assert next(batches).num_rows > 0
    with pytest.raises(jobcast.Error, match=r"(?i)divide by zero"):
        batches.read_all()
    with pytest.raises(Exception, match=r"(?i)divide by zero"):
        pa.table(jobcast.sql_batches(log, query))


def test_a_killed_program_raises(log, children):
    batches = jobcast.sql_batches(log, ENDLESS)
    children[0].kill()
    with pytest.raises(jobcast.Error, match="signal 9"):
        batches.read_all()


def test_ctrl_c_ends_the_program(log, children, temp):
    def interrupt():
        # The program is at work once it has made its temporary store.
        while not any(path.is_dir() for path in temp.glob("*/*")):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        jobcast.sql(log, f"select sum(value % 7) from ({ENDLESS})")
    signal.signal(signal.SIGINT, previous)
    assert children[0].returncode is not None
    assert list(temp.iterdir()) == []


def test_more_messages_than_a_pipe_holds_do_not_block_the_program(monkeypatch):
    program = Path("program").absolute()
    script = "import sys\nsys.exit('error: ' + 'x' * 1_000_000)"
    program.write_text(f"#!{sys.executable}\n{script}")
    program.chmod(0o755)
    monkeypatch.setenv("JOBCAST_PROGRAM", str(program))
    with pytest.raises(jobcast.Error) as raised:
        jobcast.analyze("log")
    assert len(str(raised.value)) == 1_000_000
