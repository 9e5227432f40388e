"""Three named queries against DuckDB, which is asked for the same rows from the same files.

Each figure is the median ratio of whole processes that take turns. The two answers must agree.
"""

import math
import statistics
import sys
from pathlib import Path
from typing import Any

from measure import Targets, arguments, duckdb, jobcast, quoted, workspace

CORES = 30_000
ROUNDS = 3

# Generated jobs all ran, with no suspension, so DuckDB is spared what jobcast does for those.
JOBS = """
create view jobs as
select *, (epoch_us(start_time) - epoch_us(submit_time)) / 1e6 as wait_s,
    (epoch_us(end_time) - epoch_us(start_time)) / 1e6 as run_s
from read_parquet({files});
"""

SUMMARY = f"""
select jobs, core_s / 3600 as core_hours, gpu_s / 3600 as gpu_hours,
    mean_wait_s, waits[1] as p50_wait_s, waits[2] as p95_wait_s,
    mean_run_s, runs[1] as p50_run_s, runs[2] as p95_run_s, mean_bounded_slowdown,
    makespan_s, 100 * core_s / {CORES} / makespan_s as utilization_pct
from (
    select count(*) as jobs, sum(cores * run_s) as core_s, sum(gpus * run_s) as gpu_s,
        avg(wait_s) as mean_wait_s, quantile_disc(wait_s, [0.5, 0.95]) as waits,
        avg(run_s) as mean_run_s, quantile_disc(run_s, [0.5, 0.95]) as runs,
        avg(greatest(1, (wait_s + run_s) / greatest(run_s, 10))) as mean_bounded_slowdown,
        (epoch_us(max(end_time)) - epoch_us(min(arrival_time))) / 1e6 as makespan_s
    from jobs)
"""

# Counting is DuckDB's faster way here, and gives the same ranks as quantile_disc.
WAIT = """
select queue, sum(n) as jobs, sum(wait_s * n) / sum(n) as mean_wait_s,
    min(wait_s) filter (100 * below >= 50 * total) as p50_wait_s,
    min(wait_s) filter (100 * below >= 90 * total) as p90_wait_s,
    min(wait_s) filter (100 * below >= 95 * total) as p95_wait_s,
    min(wait_s) filter (100 * below >= 99 * total) as p99_wait_s,
    max(wait_s) as max_wait_s
from (
    select *, sum(n) over (partition by queue order by wait_s) as below,
        sum(n) over (partition by queue) as total
    from (select queue, wait_s, count(*) as n from jobs group by all))
group by queue order by queue
"""

# Changes are added up by instant and then accumulated, with an empty one at the top of each hour.
# A window with no order of its own streams over the sorted rows.
UTILIZATION = """
with span as (
    select min(epoch_us(arrival_time)) as first_us, max(epoch_us(end_time)) as last_us from jobs),
changes as (
    select t, sum(c) as c, sum(m) as m, sum(g) as g from (
        select epoch_us(start_time) as t, cores as c, mem_mib as m, gpus as g from jobs
        union all select epoch_us(end_time), -cores, -mem_mib, -gpus from jobs
        union all select greatest(first_us, unnest(
            range(first_us // 3600000000 * 3600000000, last_us, 3600000000))), 0, 0, 0 from span)
    group by t),
levels as (
    select t, (lead(t) over () - t) / 1e6 as s,
        sum(c) over w as c, sum(m) over w as m, sum(g) over w as g
    from (from changes order by t) window w as (rows unbounded preceding))
select sum(c * s) / 3600 as core_hours, sum(c * s) / sum(s) as mean_cores, max(c) as peak_cores,
    sum(m * s) / sum(s) as mean_mem_mib, max(m) as peak_mem_mib,
    sum(g * s) / 3600 as gpu_hours, max(g) as peak_gpus
from levels where s is not null group by t // 3600000000 order by t // 3600000000
"""

CASES = {
    "summary": (["-q", "summary"], SUMMARY),
    "hourly utilization": (["-q", "utilization", "--set", "interval=hour"], UTILIZATION),
    "wait by queue": (["-q", "wait", "--set", "by=queue"], WAIT),
}


def same(ours: object, theirs: object) -> bool:
    if isinstance(theirs, int | float):
        # Where no job has an amount, jobcast says null and a running sum says 0.
        number = ours if isinstance(ours, int | float) else 0
        return math.isclose(number, theirs, rel_tol=1e-9, abs_tol=1e-6)
    return ours == theirs


def check(name: str, ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> None:
    if len(ours) != len(theirs):
        sys.exit(f"{name}: jobcast gives {len(ours)} rows, and DuckDB {len(theirs)}")
    for number, (mine, expected) in enumerate(zip(ours, theirs, strict=True)):
        for column, value in expected.items():
            if not same(mine[column], value):
                sys.exit(f"{name}, row {number}: {column} is {mine[column]}, and not {value}")


def compare(store: Path, targets: Targets) -> None:
    view = JOBS.format(files=quoted(store / "records/*.parquet"))
    for name, (flags, sql) in CASES.items():
        rounds = [
            (jobcast("analyze", store, "--cores", CORES, *flags), duckdb(view + sql))
            for _ in range(ROUNDS)
        ]
        ours, theirs = rounds[-1]
        check(name, ours.rows(), theirs.rows())
        print(
            f"{name}: {ours.seconds:.2f} s in {ours.peak_mib:.0f} MiB, "
            f"and DuckDB {theirs.seconds:.2f} s in {theirs.peak_mib:.0f} MiB"
        )
        ratio = statistics.median(ours.seconds / theirs.seconds for ours, theirs in rounds)
        targets.at_most(f"{name}, time over DuckDB's", ratio, 1.5)
        targets.at_most(f"{name}, MiB", max(ours.peak_mib for ours, _ in rounds), 1024)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--jobs", type=int, default=20_000_000, help="how many to generate")
    parser.add_argument("--store", type=Path, help="a store that `jobcast generate` has made")
    args = parser.parse_args()
    targets = Targets()
    with workspace(args.work) as folder:
        store = args.store or folder / "store"
        if not args.store:
            size = ["--jobs", args.jobs, "--cores", CORES]
            jobcast("generate", *size, "--to-format", "store", "-o", store)
        compare(store, targets)
    targets.exit()


if __name__ == "__main__":
    main()
