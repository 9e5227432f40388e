"""One function for each command."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._batches import BatchReader

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Unpack

    from . import options
    from ._types import Inputs, StrPath


def run(inputs: Inputs, output: StrPath, **flags: Unpack[options.RunOptions]) -> pa.Table:
    """Reads logs, replays them, and writes `report.html`, the jobs and the metrics in `output`.

    Returns the summary, with one row for the log and one for its replay.

        jobcast.run("sacct.txt", "out", cores=4096)
    """
    return BatchReader("run", inputs, {**flags, "output": output}).read_all()


def ingest(inputs: Inputs, output: StrPath, **flags: Unpack[options.IngestOptions]) -> pa.Table:
    """Reads logs into the store `output`, or adds to it what is new.

    Returns one row of counts. A store is faster to ask than a log, which each call reads again.

        jobcast.ingest("logs/", "store", timezone="Europe/Oslo")
    """
    return BatchReader("ingest", inputs, {**flags, "output": output}).read_all()


def sql(inputs: Inputs, query: str, **flags: Unpack[options.SqlOptions]) -> pa.Table:
    """Returns the rows of an SQL query of the tables `jobs`, `records`, `ledger` and `rejects`.

    `table` adds tables of your own. One that holds jobs is read as a log, and `inputs` may then be
    an empty list. `plain_table` takes even such a table with its columns as they are.

        jobcast.sql("store", "select * from jobs join t using (account)", table={"t": frame})
    """
    return sql_batches(inputs, query, **flags).read_all()


def sql_batches(inputs: Inputs, query: str, **flags: Unpack[options.SqlOptions]) -> BatchReader:
    """Like `sql`, for a result that is too large to hold.

    Use it in a `with` block, so that the program ends if you stop early.

        with jobcast.sql_batches("store", "select * from jobs") as batches:
            for batch in batches:
                ...
    """
    return BatchReader("sql", inputs, flags, sql=query)


def analyze(
    inputs: Inputs = (), query: str | None = None, **flags: Unpack[options.AnalyzeOptions]
) -> pa.Table:
    """Returns the rows of a named query, by default `summary`. `list=True` lists the queries.

    `set` gives values to the query's parameters.

        jobcast.analyze("store", "wait", set={"by": "account"}, from_="last-month")
    """
    return BatchReader("analyze", inputs, {**flags, "query": query}).read_all()


def calibrate(inputs: Inputs, **flags: Unpack[options.CalibrateOptions]) -> pa.Table:
    """Returns what a log tells of its site, with one row for each finding.

    `output` also saves that as a scenario file, which you can correct.

        jobcast.calibrate("store", output="site.toml")
    """
    return BatchReader("calibrate", inputs, flags).read_all()


def simulate(inputs: Inputs, **flags: Unpack[options.SimulateOptions]) -> pa.Table:
    """Replays the jobs, and returns one row of figures.

    `output` keeps the simulated jobs as a store, which `sql` and `analyze` can read.

        jobcast.simulate("store", nodes={"gpu": "+8"}, load=1.2, output="bigger")
    """
    return BatchReader("simulate", inputs, flags).read_all()


def sweep(inputs: Inputs, **flags: Unpack[options.SweepOptions]) -> pa.Table:
    """Replays the jobs under many settings, and returns one row for each.

    Every combination of the values that are given as lists is tried.

        jobcast.sweep("store", cores=range(4000, 8001, 1000), policy=["fcfs", "easy"])
    """
    return BatchReader("sweep", inputs, flags).read_all()


def plan(inputs: Inputs, **flags: Unpack[options.PlanOptions]) -> pa.Table:
    """Finds the least capacity that meets each `target`, or the best purchase within a `budget`.

    Returns the answer as one row, or with `points=True` all that was tried.

        jobcast.plan("store", buy={"cpu": 12000, "gpu": 90000}, budget=400_000)
    """
    return BatchReader("plan", inputs, flags).read_all()


def cost(inputs: Inputs, **flags: Unpack[options.CostOptions]) -> pa.Table:
    """Returns what the jobs would cost on EC2.

    `show` chooses another table than the summary.

        jobcast.cost("store", commit="best")
    """
    return BatchReader("cost", inputs, flags).read_all()
