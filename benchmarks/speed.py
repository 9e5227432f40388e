"""The headline comparisons, whole process against whole process.

Ingest against DuckDB, EASY against baseline.rs, and `run` against itself at ten times the size.
Use a quiet machine. It exits with 1 if a target is missed.
"""

import gzip
import math
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import (
    Targets,
    arguments,
    build_baseline,
    duckdb_sort,
    jobcast,
    measure,
    speedup,
    store_bytes,
    workspace,
)

JOBS = 5_000_000
MACHINE = ("--cores", 30_000, "--load", 0.9)


def ingest(work: Path, targets: Targets) -> None:
    # A CSV's two durations follow from its times, and DuckDB cannot read them past a day.
    for what, name, order, columns, least in (
        ("a job CSV", "jobs.csv", "submit_time, job_id", "* exclude (wait_time, run_time)", 2.5),
        ("sacct", "jobs.psv", "Submit, JobID", "*", 3),
    ):
        log = work / name
        jobcast("generate", "--jobs", JOBS, *MACHINE, "-o", log)
        ratio, size = against_duckdb(log, order, columns)
        targets.at_least(f"ingest of {what}, times DuckDB's speed", ratio, least)
        targets.at_most(f"ingest of {what}, times DuckDB's bytes", size, 1.25)
        log.unlink()


def against_duckdb(log: Path, order: str, columns: str) -> tuple[float, float]:
    """How many times as fast as DuckDB the ingest is, and how many times as large its store."""
    theirs = log.with_suffix(".parquet")
    ratio = speedup(
        lambda n: jobcast("ingest", log, "-o", f"{log}-store-{n}"),
        lambda _: duckdb_sort(log, theirs, order, columns),
    )
    return ratio, store_bytes(Path(f"{log}-store-0")) / theirs.stat().st_size


def lines(trace: Path) -> Iterator[str]:
    with gzip.open(trace, "rt") if trace.suffix == ".gz" else trace.open() as file:
        yield from file


def prepare(trace: Path, least_jobs: int, output: Path) -> int:
    """Writes the trace as the baseline needs it, repeated end to end. Returns its processors.

    Jobs are put in submit order, those that took no time or do not fit are dropped, and a run is
    cut to its limit.
    """
    header = (line.split(":") for line in lines(trace) if line.startswith("; MaxProcs:"))
    cores = int(next(header, ["", "0"])[1]) or sys.exit(f"{trace} has no MaxProcs line")
    jobs = []
    for fields in (line.split() for line in lines(trace) if line.strip()[:1] not in ("", ";")):
        number, submit, run, size, limit = (int(float(fields[n])) for n in (0, 1, 3, 4, 8))
        limit = limit if limit > 0 else run
        if run > 0 and 0 < size <= cores:
            jobs.append((submit, number, min(run, limit), size, limit))
    jobs.sort()
    period = jobs[-1][0] + 86_400
    with output.open("w") as file:
        for copy in range(math.ceil(least_jobs / len(jobs) - 0.05)):
            file.writelines(
                f"{copy * len(jobs) + n} {submit + copy * period} 0 {run} {size} -1 -1 {size} "
                f"{limit} -1 1 1 1 -1 1 -1 -1 -1\n"
                for n, (submit, _, run, size, limit) in enumerate(jobs, 1)
            )
    return cores


def easy(work: Path, trace: Path, least_jobs: int) -> float:
    """How many times as fast as the baseline the replay is, once both give the same mean wait."""
    log, store, baseline = work / "trace.swf", work / "trace", build_baseline(work)
    cores = prepare(trace, least_jobs, log)
    jobcast("ingest", log, "--rebuild", "--force", "-o", store)
    ours = jobcast("simulate", store, "--cores", cores, "--policy", "easy").row()["mean_wait_s"]
    logged = jobcast("analyze", store, "-q", "summary").row()
    print(f"  {ours * logged['jobs'] / logged['makespan_s']:,.0f} jobs wait on average")
    theirs = float(measure([baseline, log, cores]).stdout.split()[1])
    if abs(ours - theirs) > 0.01:
        sys.exit(f"{trace.name}: the mean wait is {ours} here and {theirs} in the baseline")
    return speedup(
        lambda _: jobcast("simulate", store, "--cores", cores, "--policy", "easy"),
        lambda _: measure([baseline, log, cores]),
    )


def generated_queues(work: Path, targets: Targets) -> None:
    """Tens, hundreds and thousands of jobs wait. The higher target is for thousands."""
    for cores, load, least in ((4096, 0.7, 3), (4096, 0.99, 3), (30_000, 1.15, 12)):
        trace = work / f"{cores}-{load}.swf"
        jobcast("generate", "--jobs", 200_000, "--cores", cores, "--load", load, "-o", trace)
        ratio = easy(work, trace, JOBS)
        what = f"EASY on {cores:,} cores at {load:.0%} load, times the baseline's speed"
        targets.at_least(what, ratio, least)


def scaling(work: Path, targets: Targets) -> None:
    runs = []
    for jobs in (2_000_000, 20_000_000):
        log = work / "jobs.csv"
        jobcast("generate", "--jobs", jobs, *MACHINE, "-o", log)
        runs.append(jobcast("run", log, *MACHINE[:2], "--no-calibrate", "-o", work / f"run-{jobs}"))
        log.unlink()
    small, large = runs
    targets.at_most("run on 20M jobs, times the time of 2M", large.seconds / small.seconds, 13)
    targets.at_most("run on 20M jobs, peak MiB", large.peak_mib, 1024)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="replay only these SWF traces")
    options, targets = parser.parse_args(), Targets()
    with workspace(options.work) as work:
        for trace in options.traces:
            ratio = easy(work, trace, JOBS)
            targets.at_least(f"EASY on {trace.name}, times the baseline's speed", ratio, 3)
        if not options.traces:
            for comparison in (ingest, generated_queues, scaling):
                comparison(work, targets)
    targets.exit()


if __name__ == "__main__":
    main()
