"""The cost models against the ingest of the same jobs, whole process against whole process.

Use a quiet machine. It exits with 1 if a target is missed.
"""

import csv
import math
import shutil
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import Run, Targets, arguments, duckdb, jobcast, quoted, workspace

ROUNDS = 3
ALIVE = 100_000
ELASTIC = ("--model", "elastic")
MODELS = {
    "per-job cost": ((), 0.5),
    "the elastic model": (ELASTIC, 2),
    "the elastic model with shared instances": ((*ELASTIC, "--share-instances"), 2),
}

PREFIXES = "c7a,c7i,m7a,m7i,r7a,r7i,x2i"
HCS_CONFIG = f"""\
instance_mapping:
  region_name: us-east-1
  range_minimum: 0
  range_maximum: 1000000
  ram_ranges_GB: [1, 4, 16, 64, 256, 1024]
  runtime_ranges_minutes: [1, 5, 20, 60, 240, 1440]
  instance_prefix_list: [{PREFIXES}]
consumption_model_mapping:
  minimum_cpu_speed: 2
  maximum_minutes_for_spot: 60
  ec2_savings_plan_duration: 3
  ec2_savings_plan_payment_option: All Upfront
  compute_savings_plan_duration: 3
  compute_savings_plan_payment_option: All Upfront
"""


def hcs_config(work: Path) -> Path:
    path = work / "config.yml"
    path.write_text(HCS_CONFIG)
    return path


def job_analyzer(work: Path, log: Path, *flags: object) -> tuple[Run, float]:
    """Runs HCS's command line on a job CSV. Returns the run, and the total of its hourly file."""
    output = work / "analyzer"
    shared = ("--config", hcs_config(work), "--output-dir", output, "--temp-dir", work)
    run = jobcast("job-analyzer", *shared, *flags, "csv", "--input-csv", log)
    with (output / "hourly_stats.csv").open(newline="") as file:
        columns = ("Total OnDemand Costs", "Total Spot Costs")
        total = math.fsum(float(hour[name]) for hour in csv.DictReader(file) for name in columns)
    shutil.rmtree(output)
    return run, total


def realistic(work: Path, jobs: int) -> Path:
    log = work / "jobs.csv"
    machine = ("--cores", 30_000, "--load", 0.9)
    jobcast("generate", "--jobs", jobs, *machine, "--to-format", "hcs-csv", "-o", log, "--force")
    return log


def crowded(work: Path, jobs: int) -> Path:
    """Twenty arrivals a second, each running for 1,000 to 11,000 seconds: 120,000 at a time."""
    log = work / "jobs.csv"
    duckdb(f"""
        create macro stamp(s) as strftime(make_timestamp(s * 1000000), '%Y-%m-%dT%H:%M:%S');
        copy (
            select i + 1 as job_id, cores as num_cores, cores * gib as max_mem_gb, 1 as num_hosts,
                stamp(t) as submit_time, stamp(t) as start_time, stamp(t + run) as finish_time
            from (select i, 1704067200 + i // 20 as t, 1000 + (hash(i) % 10000)::bigint as run,
                    1 << (hash(i, 1) % 4)::int as cores, 1 << (hash(i, 2) % 4)::int as gib
                from range({jobs}) as jobs(i))
            order by t + run, i
        ) to {quoted(log)}""")
    return log


def ingest(work: Path, log: Path) -> Run:
    shutil.rmtree(work / "store", ignore_errors=True)
    return jobcast("ingest", log, "-o", work / "store", "--temp-dir", work)


def price(work: Path, jobs: int, *flags: object) -> Run:
    run = jobcast("cost", work / "store", "--temp-dir", work, *flags)
    if run.row()["jobs"] + run.row()["unplaced_jobs"] != jobs:
        sys.exit(f"wrong answer: {run.row()} does not account for {jobs} jobs")
    return run


def analyze(work: Path, log: Path) -> Run:
    """`job-analyzer` with --output-csv, whose total must be that of `cost`."""
    run, total = job_analyzer(work, log, "--output-csv", work / "kept.csv")
    (work / "kept.csv").unlink()
    expected = jobcast("cost", work / "store", "--config", hcs_config(work)).row()["total_cost"]
    if not math.isclose(total, expected, rel_tol=1e-6):
        sys.exit(f"wrong answer: job-analyzer's total is {total}, and cost's is {expected}")
    return run


def times_the_ingest(work: Path, log: Path, command: Callable[[], Run]) -> float:
    """The median ratio, over rounds in which the two take turns."""
    rounds = [(ingest(work, log).seconds, command().seconds) for _ in range(ROUNDS)]
    return statistics.median(ours / base for base, ours in rounds)


def speed(work: Path, jobs: int, targets: Targets) -> None:
    log = realistic(work, jobs)
    for name, (flags, most) in MODELS.items():
        ratio = times_the_ingest(work, log, partial(price, work, jobs, *flags))
        targets.at_most(f"{name} from a store, times the ingest", ratio, most)
    ratio = times_the_ingest(work, log, lambda: analyze(work, log))
    targets.at_most("job-analyzer with --output-csv, times the ingest", ratio, 2.5)

    log = crowded(work, jobs)
    for name, (flags, most) in MODELS.items():
        if flags:
            ratio = times_the_ingest(work, log, partial(price, work, jobs, *flags))
            targets.at_most(f"{name} and a crowded cloud, times the ingest", ratio, most)
    alive = price(work, jobs, *ELASTIC).row()["peak_instances"]
    targets.at_least("instances alive in that cloud", alive, ALIVE)


def commitments(work: Path) -> None:
    """Three years of hours, in which work moves between all families that have committed rates."""
    log = work / "jobs.csv"
    duckdb(f"""
        copy (
            select i as job_id, 1704067200 + i * 300 as start_time,
                3600 + hash(i) % 86400 as run_time, 1 as nodes,
                1 + hash(i, 1) % 64 as cores, cores * (1 << (hash(i, 2) % 6)::int) as mem_gb,
                if(hash(i, 3) % 20 = 0, 1 + hash(i, 4) % 8, 0) as gpus
            from range(3 * 8760 * 12) as jobs(i)
        ) to {quoted(log)}""")
    ingest(work, log)
    run = jobcast(
        *("cost", work / "store", "--region", "eu-west-1", "--commit", "best"),
        *("--families", "c6,m6,r6,x2,z1,u-", "--show", "commitments"),
    )
    print(f"the best {len(run.rows())} commitments for three years: {run.seconds:.2f} s")


def memory(work: Path, jobs: int, targets: Targets) -> None:
    log = realistic(work, jobs)
    ingest(work, log)
    runs = {name: price(work, jobs, *flags) for name, (flags, _) in MODELS.items()}
    runs["per-job cost with its store"] = price(work, jobs, "-o", work / "priced")
    runs["job-analyzer with --output-csv"] = analyze(work, log)
    for name, run in runs.items():
        what = f"{name} on {jobs:,} jobs, in {run.seconds:.1f} s, peak MiB"
        targets.at_most(what, run.peak_mib, 1024)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--jobs", type=int, default=5_000_000, help="for speed; memory takes four times as many"
    )
    options, targets = parser.parse_args(), Targets()
    with workspace(options.work) as work:
        speed(work, options.jobs, targets)
        commitments(work)
        memory(work, 4 * options.jobs, targets)
    targets.exit()


if __name__ == "__main__":
    main()
