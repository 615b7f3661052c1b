"""Time each job as a whole process, beside Bambi: ``python run.py [JOB ...]``.

A cold run starts with an empty compile cache, and a warm one with what earlier runs left. Run
nothing else meanwhile. The exit status says whether every target held and every fit was sound.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

ROWS, LEAST_ESS = 100_000, 2000

type Verdicts = Iterator[bool]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    ess: float
    figure: float = 0.0  # What the job measured from within.


def measure(library: str, job: str, size: int, cache: str) -> Run:
    command = [sys.executable, str(Path(__file__).with_name("jobs.py")), library, job, str(size)]
    folders = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | folders, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{library} failed on {job}:\n{errors.read()}")
        megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        return Run(seconds, megabytes, **json.loads(output.read().splitlines()[-1]))


def median_of(repeats: int, library: str, job: str, size: int, cache: str) -> Run:
    runs = [measure(library, job, size, cache) for _ in range(repeats)]
    return Run(*map(statistics.median, zip(*runs, strict=True)))


def row(job: str, ours: Run, target: str = "", met: bool = True, theirs: Run | None = None) -> bool:
    """Print a line of the table, and say whether it passes."""
    cells = [job, f"{ours.seconds:.1f}", f"{ours.megabytes:.0f}", f"{ours.ess:,.0f}"]
    if theirs:
        cells += [f"{theirs.seconds:.1f}", f"{theirs.megabytes:.0f}", f"{theirs.ess:,.0f}"]
        cells.append(f"{theirs.seconds / ours.seconds:.1f}")
    else:
        cells += [""] * 4
    verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
    if ours.ess < LEAST_ESS:
        verdict += " ESS TOO LOW"
    print("|", " | ".join([*cells, verdict]), "|", flush=True)
    return met and ours.ess >= LEAST_ESS


def ratio_row(job: str, ours: Run, theirs: Run, least: float | None) -> bool:
    if least is None:
        return row(job, ours, theirs=theirs)
    return row(job, ours, f"{least:g} times", theirs.seconds >= least * ours.seconds, theirs)


def small_job(job: str, cold: float | None, warm: float | None, repeats: int, _: str) -> Verdicts:
    """`cold` and `warm` are the least ratios to Bambi."""
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        runs = measure("ours", job, 0, ours), measure("bambi", job, 0, theirs)
        yield ratio_row(f"{job}, cold", *runs, cold)
        if warm:
            runs = (
                median_of(repeats, "ours", job, 0, ours),
                median_of(repeats, "bambi", job, 0, theirs),
            )
            yield ratio_row(f"{job}, warm", *runs, warm)


def warm_run(library: str, job: str, size: int, cache: str) -> Run:
    measure(library, job, 500, cache)
    return measure(library, job, size, cache)


def repeated(cache: str) -> Verdicts:
    runs = (warm_run(library, "repeated", ROWS, cache) for library in ("ours", "bambi"))
    yield ratio_row("repeated", *runs, 50)


def wide(cache: str) -> Verdicts:
    ours, theirs = (warm_run(library, "wide", ROWS, cache) for library in ("ours", "bambi"))
    met = theirs.seconds >= 16 * ours.seconds and ours.megabytes <= theirs.megabytes
    yield row("wide", ours, "16 times, no more memory", met, theirs)
    yield row("wide, equal tuning", measure("ours", "equal_tuning", ROWS, cache), theirs=theirs)


def after_the_fit(cache: str) -> Verdicts:
    fit = warm_run("ours", "wide", ROWS, cache)
    run = measure("ours", "criteria", ROWS, cache)
    factor = run.seconds / fit.seconds
    met = factor <= 4 and run.megabytes <= 1500
    yield row("criteria", run, f"{factor:.1f} of 4 times wide, 1.5 GB", met)
    run = measure("ours", "average", ROWS, cache)
    factor = run.figure / fit.seconds
    met = factor <= 1 and run.megabytes <= 1000
    yield row("average", run, f"the call takes {factor:.2f} of wide, 1 GB", met)


def growth(job: str, sizes: list[int], most: float, cache: str) -> Verdicts:
    """Each size may take at most `most` times as long as the one before."""
    previous = warm_run("ours", job, sizes[0], cache)
    yield row(f"{job}, {sizes[0]:,}", previous)
    for size in sizes[1:]:
        run = measure("ours", job, size, cache)
        factor, previous = run.seconds / previous.seconds, run
        met = factor <= most and (job != "wide" or run.megabytes <= 1500)
        limits = f"{factor:.1f} of {most} times" + (", 1.5 GB" if job == "wide" else "")
        yield row(f"{job}, {size:,}", run, limits, met)


def smooth(cache: str) -> Verdicts:
    basis, run = (warm_run("ours", job, ROWS, cache) for job in ("basis", "smooth"))
    yield row("basis", basis)
    factor = run.seconds / basis.seconds
    yield row("smooth", run, f"{factor:.1f} of 3 times basis", factor <= 3)


def large_structure(job: str, most_seconds: float, _: str) -> Verdicts:
    with tempfile.TemporaryDirectory() as empty:
        run = measure("ours", job, 0, empty)
    yield row(f"{job}, cold", run, f"{most_seconds} s", run.seconds <= most_seconds)


def cluster(cache: str) -> Verdicts:
    measure("ours", "first", 0, cache)
    for workers in (1, 2):
        run = measure("ours", "cluster", workers, cache)
        yield row(f"cluster of {workers}: {run.figure:.0f} fits a minute", run)


JOBS: dict[str, Callable[[str], Verdicts]] = {
    "afternoon": partial(small_job, "afternoon", 2, None, 0),
    "first": partial(small_job, "first", 1.5, 2, 3),
    "lesson": partial(small_job, "lesson", None, 2.5, 3),
    "kfold": partial(small_job, "kfold", None, 6, 3),
    "repeated": repeated,
    "wide": wide,
    "criteria": after_the_fit,
    "growth": partial(growth, "wide", [10_000, 100_000, 1_000_000], 12),
    "groups": partial(growth, "groups", [1000, 10_000], 15),
    "smooth": smooth,
    "categories": partial(large_structure, "categories", 29),
    "slopes": partial(large_structure, "slopes", 21),
    "cluster": cluster,
}


def main(jobs: list[str]) -> int:
    if unknown := set(jobs) - set(JOBS):
        sys.exit(f"Unknown jobs {sorted(unknown)}. Choose from {list(JOBS)}.")
    print("| job | seconds | MB | ESS | Bambi's seconds | its MB | its ESS | ratio | target |")
    print("| --- |" + " ---: |" * 7 + " --- |", flush=True)
    with tempfile.TemporaryDirectory() as cache:
        verdicts = [verdict for job in jobs for verdict in JOBS[job](cache)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(JOBS)))
