"""A sweep, and the ingest of one file, on two one-thread executors against one.

The binary needs the feature `distributed`. All nodes are processes on loopback, and both clusters
must give the local result. Use a quiet machine. It exits with 1 if the target is missed.
"""

import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from measure import JOBCAST, Run, Targets, arguments, jobcast, workspace

CORES = 30_000


@contextmanager
def node(log: Path, ready: str, *args: object) -> Iterator[str]:
    """Runs a scheduler or an executor, and yields the words `ready` once it has said them."""
    with log.open("w") as err:
        process = subprocess.Popen([JOBCAST, *map(str, args)], stderr=err)
    try:
        while not (found := re.search(ready, log.read_text())):
            if process.poll() is not None:
                sys.exit(f"jobcast {args[0]} failed:\n{log.read_text()}")
            time.sleep(0.05)
        yield found[0].strip()
    finally:
        process.terminate()
        process.wait()


@contextmanager
def cluster(work: Path, executors: int) -> Iterator[str]:
    """Yields the scheduler's URL."""
    with ExitStack() as nodes:
        log = work / f"scheduler-{executors}.log"
        url = nodes.enter_context(node(log, r"df://\S+\n", "scheduler", "--port", 0))
        for number in range(executors):
            log = work / f"executor-{executors}-{number}.log"
            flags = ("--threads", 1, "--temp-dir", work)
            nodes.enter_context(node(log, "has joined", "executor", url, *flags))
        yield url


def gain(run: Callable[..., Run], one: str, two: str, rounds: int) -> float:
    """How many times as fast the cluster `two` is as `one`. `run` takes further flags."""
    local, ratios = run("--threads", 2), []
    print(f"  {local.seconds:.2f} s on two threads with no cluster", flush=True)
    for _ in range(rounds):
        slow, fast = (run("--remote", url) for url in (one, two))
        if not slow.stdout == fast.stdout == local.stdout:
            sys.exit("a cluster's result is not the local one")
        print(f"  {slow.seconds:.2f} s on one, {fast.seconds:.2f} s on two", flush=True)
        ratios.append(slow.seconds / fast.seconds)
    return statistics.median(ratios)


def ingest(log: Path, store: Path, *flags: object) -> Run:
    """The time of a new store's ingest, with some totals of that store as the output."""
    shutil.rmtree(store, ignore_errors=True)
    run = jobcast("ingest", log, "-o", store, *flags)
    totals = "select count(*), sum(wait_s), sum(run_s), sum(cores) from jobs"
    return replace(run, stdout=jobcast("sql", store, "-c", totals).stdout)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--jobs", type=int, default=5_000_000)
    parser.add_argument("--sizes", type=int, default=8, help="each is tried under two policies")
    parser.add_argument("--rounds", type=int, default=3)
    options, targets = parser.parse_args(), Targets()
    with workspace(options.work) as work, cluster(work, 1) as one, cluster(work, 2) as two:
        log, store = work / "sacct.txt", work / "jobs"
        jobcast("generate", "--jobs", options.jobs, "--cores", CORES, "--load", 0.9, "-o", log)
        ratio = gain(partial(ingest, log, store), one, two, options.rounds)
        print(f"an ingest on two executors, times the speed of one: {ratio:.3g}", flush=True)
        cores = ",".join(str(CORES + 2000 * step) for step in range(options.sizes))
        sweep = partial(jobcast, "sweep", store, "--cores", cores, "--policy", "easy,fcfs")
        ratio = gain(sweep, one, two, options.rounds)
    targets.at_least("a sweep on two executors, times the speed of one", ratio, 1.6)
    targets.exit()


if __name__ == "__main__":
    main()
