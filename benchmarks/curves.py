"""Draws the ladder: speed and peak memory against the number of jobs."""

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

YARDSTICKS = {"ingest": "DuckDB", "analyze": "DuckDB", "simulate": "baseline"}


def draw(results: list[dict[str, Any]], hardware: str, output: Path) -> None:
    workloads = list(dict.fromkeys(result["workload"] for result in results))
    stages = list(dict.fromkeys(result["stage"] for result in results))
    figure = Figure(figsize=(11, 7), layout="constrained")
    figure.suptitle(f"jobcast on {hardware}")
    grid = figure.subplots(2, len(workloads), sharex=True, sharey="row", squeeze=False)
    for workload, speed, memory in zip(workloads, grid[0], grid[1], strict=True):
        for index, stage in enumerate(stages):
            rungs = [r for r in results if (r["workload"], r["stage"]) == (workload, stage)]
            for axes, key, label, style in (
                (speed, "jobs_per_second", stage, "o-"),
                (speed, "yardstick_jobs_per_second", f"{stage}: {YARDSTICKS.get(stage)}", "x:"),
                (memory, "peak_mib", stage, "o-"),
            ):
                if points := [(rung["jobs"], rung[key]) for rung in rungs if rung[key]]:
                    axes.loglog(*zip(*points, strict=True), style, color=f"C{index}", label=label)
        speed.set(title=workload, ylabel="jobs a second")
        memory.set(xlabel="jobs", ylabel="peak MiB")
        memory.axhline(1024, color="grey", linestyle="--", linewidth=1)
    grid[0][-1].legend(fontsize="small")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "jobcast"}):
        figure.savefig(output, metadata={"Date": None})
