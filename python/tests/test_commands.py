"""Each function, its arguments and its messages."""

import datetime
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import jobcast

COUNT = "select count(*) as n from jobs"


def row(table):
    (only,) = table.to_pylist()
    return only


def test_run_writes_a_report_and_returns_the_summary(log):
    summary = jobcast.run(log, Path("out"), no_calibrate=True, rebuild=False, title=None)
    assert summary["scenario"].to_pylist() == ["observed", "simulated"]
    assert summary["jobs"].to_pylist() == [250, 250]
    assert Path("out/report.html").is_file()


def test_ingest_makes_a_store_that_other_functions_read(log):
    assert row(jobcast.ingest([log], "store"))["ran"] == 250
    assert jobcast.sql("store", COUNT).to_pandas().n[0] == 250
    assert row(jobcast.analyze("store"))["jobs"] == 250
    assert row(jobcast.cost("store"))["total_cost"] > 0
    assert jobcast.calibrate("store").column_names == ["topic", "finding"]


def test_lists_ranges_and_columns_are_the_axes_of_a_sweep(log):
    rows = jobcast.sweep(log, cores=range(200, 301, 100), policy=pd.Series(["fcfs", "easy"]))
    points = set(zip(rows["cores"].to_pylist(), rows["policy"].to_pylist()))
    assert points == {(200, "fcfs"), (200, "easy"), (300, "fcfs"), (300, "easy")}


def test_a_plan_meets_each_of_its_targets(log):
    targets = ["mean_wait_s <= 60", "p95_wait_s <= 30"]
    answer = row(jobcast.plan(log, target=targets, policy="easy", step=16.0))
    replay = row(jobcast.simulate(log, cores=answer["cores"], policy="easy"))
    assert replay["mean_wait_s"] <= 60 and replay["p95_wait_s"] <= 30


def test_a_dict_gives_the_entries_of_a_flag(log):
    usage = jobcast.analyze(log, "usage", set={"by": ["account", "queue"], "top": 2})
    assert {"account", "queue"} <= set(usage.column_names)
    assert "usage" in jobcast.analyze(list=True)["name"].to_pylist()
    assert "select" in row(jobcast.analyze(show="usage"))["sql"].lower()


def test_a_flag_that_takes_false_is_given_it(log):
    Path("site.toml").write_text('[[nodes]]\nnames = "n[1-8]"\ncores = 64\n')
    Path("whole.toml").write_text('cluster = "site.toml"\npolicy = "fcfs"\nexclusive = true\n')
    whole = row(jobcast.simulate(log, scenario="whole.toml"))
    shared = row(jobcast.simulate(log, scenario="whole.toml", exclusive=False))
    assert shared["mean_wait_s"] < whole["mean_wait_s"]


def test_times_zones_and_durations_mean_what_their_text_does(log):
    middle = row(jobcast.sql(log, "select max(start_time) as t from jobs"))["t"]
    tokyo = middle.astimezone(ZoneInfo("Asia/Tokyo"))
    later = jobcast.sql(log, COUNT, from_=middle.strftime("%FT%T"))
    assert 0 < row(later)["n"] < 250
    for time in [middle, tokyo, middle.replace(tzinfo=None), pd.Timestamp(tokyo)]:
        assert jobcast.sql(log, COUNT, from_=time) == later
    assert row(jobcast.sql(log, COUNT, from_=datetime.date(2000, 1, 1)))["n"] == 250

    for zone in [tokyo.tzinfo, datetime.timezone(datetime.timedelta(hours=9))]:
        last = row(jobcast.sql(log, "select max(start_time) as t from jobs", timezone=zone))["t"]
        assert middle - last == datetime.timedelta(hours=9)

    def replay(limit):
        return jobcast.simulate(log, cores=200, policy="easy", max_time=limit)

    assert replay(datetime.timedelta(seconds=20)) == replay("20s") != replay(None)


def test_text_is_never_a_flag_or_a_shell_command(log):
    name = "--help; $(touch x) é.psv"
    shutil.copy(log, name)
    query = "-- a comment\nselect count(*) as n, '=é' as text from jobs" + " " * 200_000
    assert row(jobcast.sql(name, query, where="-1 < cores")) == {"n": 250, "text": "=é"}


def test_types_are_kept_even_with_no_rows(log):
    query = "select job_id, start_time, cores, nodes, exclusive from jobs"
    rows, none = jobcast.sql(log, query), jobcast.sql(log, query + " where cores < 0")
    assert (rows.num_rows, none.num_rows, none.schema) == (250, 0, rows.schema)
    assert rows.schema.types[:3] == [pa.string(), pa.timestamp("us", "UTC"), pa.float64()]
    assert pl.DataFrame(rows).height == 250


def test_a_result_that_goes_to_a_file_is_not_returned(log):
    assert jobcast.sql(log, COUNT, output="n.csv").num_columns == 0
    assert Path("n.csv").read_text() == "n\n250\n"


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.to_reader(),
        lambda table: table.to_pandas(),
        lambda table: table.to_pandas().astype({"queue": "category"}).set_index("job_id"),
        lambda table: pl.DataFrame(table).with_columns(pl.col("queue").cast(pl.Categorical)),
    ],
    ids=["table", "reader", "pandas", "pandas with an index", "polars"],
)
def test_a_frame_is_an_input(log, convert, temp):
    query = "select queue, count(job_id), sum(core_s), sum(wait_s) from jobs group by 1 order by 1"
    frame = convert(jobcast.sql(log, "select * from records"))
    assert jobcast.sql(frame, query) == jobcast.sql(log, query)
    assert list(temp.iterdir()) == []


def test_a_frame_is_a_table_to_join_or_the_file_of_a_flag(log):
    accounts = jobcast.sql(log, "select distinct account from jobs")["account"].to_pylist()
    org = pl.DataFrame({"account": accounts, "department": "Physics, applied"})
    joined = jobcast.sql(log, COUNT + " join org using (account)", table={"org": org})
    assert row(joined)["n"] == 250
    usage = jobcast.analyze(log, "usage", org=org, set={"by": "department"})
    assert row(usage)["department"] == "Physics, applied"


def test_ids_that_pandas_has_made_floats_are_whole_numbers():
    times = {"start_time": 1_700_000_000, "end_time": 1_700_000_060}
    jobs = pd.DataFrame({"job_id": [1, 2], "account": [100, None], **times})
    accounts = jobcast.sql(jobs, "select account from jobs order by job_id")["account"]
    assert accounts.to_pylist() == ["100", None]
    with pytest.raises(TypeError, match="collect"):
        jobcast.sql(pl.DataFrame({"job_id": [1], **times}).lazy(), "select 1")


def test_a_zone_that_has_an_abbreviation_is_given_by_its_offset(log):
    zone = datetime.timezone(datetime.timedelta(hours=2), "CEST")
    assert (
        jobcast.sql(log, "select start_time from jobs", timezone=zone).schema[0].type.tz == "+02:00"
    )


def test_each_message_is_one_warning_at_the_line_of_the_call(log):
    Path("bad.psv").write_text(log.read_text() + "9999|not a job\n")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        jobcast.sql("bad.psv", COUNT)
        jobcast.sql("bad.psv", COUNT, output="n.csv")
    assert {warning.filename for warning in caught} == {__file__}
    assert {warning.category for warning in caught} == {jobcast.Note, jobcast.ResultWarning}
    assert not any(re.search("note:|warning:", str(warning.message)) for warning in caught)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        jobcast.sql(log, COUNT, quiet=True)
        with pytest.raises(jobcast.ResultWarning, match=r"bad\.psv"):
            jobcast.sql("bad.psv", COUNT, quiet=True)


def test_a_failure_raises_with_the_message_of_the_program(log):
    with pytest.raises(jobcast.Error, match=r"missing\.txt") as raised:
        jobcast.sql("missing.txt", COUNT)
    assert not isinstance(raised.value, jobcast.UsageError)
    with pytest.raises(jobcast.UsageError, match="(?s)--corse.*--cores") as raised:
        jobcast.simulate(log, corse=4)
    assert "Usage:" not in str(raised.value)
    with pytest.raises(jobcast.UsageError, match="one result"):
        jobcast.sql(log, "select 1; select 2")
    with pytest.raises(TypeError, match="strict is 'no'"):
        jobcast.sql(log, COUNT, strict="no")
    with pytest.raises(ValueError, match="features is empty"):
        jobcast.simulate(log, features=[])


def test_the_package_runs_as_the_program():
    words = [sys.executable, "-m", "jobcast", "--version"]
    assert subprocess.check_output(words, text=True) == f"jobcast {jobcast.__version__}\n"
