"""A sweep of 16 scenarios on two threads, against the same 16 as single-threaded runs.

Whole process against whole processes, once they give the same waits. Use a quiet machine. It exits
with 1 if the target is missed.
"""

import statistics
import sys
from pathlib import Path

from measure import Targets, arguments, jobcast, workspace

CORES = 30_000
SIZES = [CORES + 2000 * step for step in range(8)]
POLICIES = ["fcfs", "easy"]


def ratio(store: Path) -> float:
    """The sweep's time, as a share of that of the single runs."""
    lists = ("--cores", ",".join(map(str, SIZES)), "--policy", ",".join(POLICIES))
    sweep = jobcast("sweep", store, *lists, "--threads", 2)
    singles = [
        jobcast("simulate", store, "--cores", cores, "--policy", policy, "--threads", 1)
        for cores in SIZES
        for policy in POLICIES
    ]
    for row, single in zip(sweep.rows(), singles, strict=True):
        if any(value != single.row()[name] for name, value in row.items()):
            sys.exit(f"the sweep has {row}, and the single run {single.row()}")
    seconds = sum(single.seconds for single in singles)
    print(
        f"  {sweep.seconds:.2f} s in {sweep.peak_mib:.0f} MiB, against {seconds:.2f} s", flush=True
    )
    return sweep.seconds / seconds


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--jobs", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options, targets = parser.parse_args(), Targets()
    with workspace(options.work) as work:
        store, size = work / "jobs", ("--jobs", options.jobs, "--cores", CORES, "--load", 0.9)
        jobcast("generate", *size, "--to-format", "store", "-o", store)
        share = statistics.median(ratio(store) for _ in range(options.rounds))
    targets.at_most("a sweep of 16, times the time of 16 single-threaded runs", share, 0.65)
    targets.exit()


if __name__ == "__main__":
    main()
