"""The whole of `run`: its time against that of its own ingest, and what a deep queue costs it.

A ratio is the median over rounds in which the two commands take turns.
"""

import shutil
from functools import partial
from pathlib import Path

from ladder import RUNGS, check_summary, figures, repeated
from measure import Run, Targets, arguments, jobcast, speedup, workspace

CORES = 30_000
START = 1_704_067_200
# The flags of each kind of run, and the most times as long as the ingest that it may take.
RUNS = {"--policy easy": (["--policy", "easy"], 1.8), "calibrated": ([], 3.0)}


def against_ingest(folder: Path, jobs: int, targets: Targets) -> None:
    log, out = folder / "sacct.txt", folder / "out"
    jobcast("generate", "--jobs", jobs, "--cores", CORES, "--load", 0.9, "-o", log)

    def afresh(words: list[str], _round: int) -> Run:
        shutil.rmtree(out, ignore_errors=True)
        return jobcast(*words, log, "-o", out)

    for name, (flags, most) in RUNS.items():
        run = ["run", "--cores", str(CORES), *flags]
        ratio = speedup(partial(afresh, ["ingest"]), partial(afresh, run))
        targets.at_most(f"run, {name}, in times its ingest", ratio, most)
    # The last was the calibrated run, whose usable share only the whole log can show to be right.
    means = [row["mean_wait_s"] for row in afresh(run, 0).rows()]
    targets.at_most("its mean wait against the log's", max(means) / min(means), 1.25)
    log.unlink()


def all_waiting(folder: Path, jobs: int, targets: Targets) -> None:
    """The ladder's repeated rows. What may spill is in proportion to 5 GiB for 150 million."""
    log = repeated(folder, jobs)
    flags = ["--cores", log.cores, "--no-calibrate", "--temp-dir", folder]
    run = jobcast("run", log.path, *flags, "-o", folder / "repeated")
    assert log.replayed_wait_s is not None
    check_summary(run.rows()[1], log, log.replayed_wait_s)
    spilled = figures(run, log)["spill_mib"]
    targets.at_most(f"run on {jobs:,} repeated rows, MiB", run.peak_mib, 1024)
    targets.at_most("the same, MiB spilled", spilled, 5 * 1024 * jobs / RUNGS["150M"])


def elastic_cloud(folder: Path, targets: Targets) -> None:
    """Jobs of differing lengths that arrive at once, within the limit and 32 bytes for each."""
    jobs, limit_mib, log, store = 3_000_000, 256, folder / "at-once.csv", folder / "at-once"
    with log.open("w") as file:
        file.write("job_id,cores,submit_time,start_time,end_time\n")
        file.writelines(f"{n},1,{START},{START},{START + 300 + n % 997}\n" for n in range(jobs))
    jobcast("ingest", log, "-o", store)
    run = jobcast("cost", store, "--model", "elastic", "--memory-limit", f"{limit_mib}MiB")
    most = limit_mib + 32 * jobs / 2**20
    targets.at_most(f"{jobs:,} jobs at once in the elastic cloud, MiB", run.peak_mib, most)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--jobs", type=int, default=5_000_000, help="how many to generate")
    parser.add_argument("--repeated", choices=RUNGS, default="150M", help="how many repeated rows")
    args = parser.parse_args()
    targets = Targets()
    with workspace(args.work) as folder:
        against_ingest(folder, args.jobs, targets)
        all_waiting(folder, RUNGS[args.repeated], targets)
        elastic_cloud(folder, targets)
    targets.exit()


if __name__ == "__main__":
    main()
