"""Time each job as a whole process, beside Bambi: ``python run.py [JOB ...]``.

Each job and library starts with an empty compile cache (cold), and runs again with what that left
(warm). Run nothing else meanwhile. The exit status says whether every target held.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

# Job: rows, how many warm runs to take the median of, and the least warm ratio to Bambi.
BESIDE_BAMBI = {
    "first": (0, 3, 1.5),
    "lesson": (0, 3, 2),
    "kfold": (0, 1, 4),
    "wide": (100_000, 1, 5),
    "repeated": (100_000, 1, 30),
}
# Job: rows, and the most memory in MB.
ALONE = {"groups": (50_000, 1000), "criteria": (100_000, 1500)}
JOBS = [*BESIDE_BAMBI, "growth", *ALONE, "cluster"]
LEAST_ESS = 2000


class Run(NamedTuple):
    seconds: float
    megabytes: float
    ess: float
    per_minute: float = 0.0


def measure(library, job, size, cache):
    command = [sys.executable, str(Path(__file__).with_name("jobs.py")), library, job, str(size)]
    environment = os.environ | {
        "PYTENSOR_FLAGS": f"base_compiledir={cache}",
        "NUMBA_CACHE_DIR": cache,
    }
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{library} failed on {job}:\n{errors.read()}")
        megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        return Run(seconds, megabytes, **json.loads(output.read().splitlines()[-1]))


def cold_and_warm(library, job, size, repeats):
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (measure(library, job, size, cache) for _ in range(1 + repeats))
    return cold, Run(*map(statistics.median, zip(*warm, strict=True)))


def row(job, ours, theirs=None, target="", met=True):
    peer = (
        [f"{theirs.seconds:.1f} s", f"{theirs.seconds / ours.seconds:.1f}"] if theirs else ["", ""]
    )
    memory = [f"{run.megabytes:.0f}" if run else "" for run in (ours, theirs)]
    ess = [f"{run.ess:.0f}" if run else "" for run in (ours, theirs)]
    verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
    print(
        "|",
        " | ".join([job, f"{ours.seconds:.1f} s", *peer, *memory, *ess, verdict]),
        "|",
        flush=True,
    )
    return met


def beside_bambi(job):
    size, repeats, ratio = BESIDE_BAMBI[job]
    ours, theirs = (cold_and_warm(library, job, size, repeats) for library in ("ours", "bambi"))
    no_slower = ("no slower", ours[0].seconds <= theirs[0].seconds) if job == "first" else ()
    yield row(f"{job}, cold", ours[0], theirs[0], *no_slower)
    met = theirs[1].seconds >= ratio * ours[1].seconds and ours[1].ess >= LEAST_ESS
    if job == "wide":
        met = met and ours[1].megabytes <= theirs[1].megabytes
    yield row(
        f"{job}, warm",
        ours[1],
        theirs[1],
        f"{ratio} times" + ", no more memory" * (job == "wide"),
        met,
    )


def alone(job, cache):
    measure("ours", {"cluster": "first", "groups": "groups"}.get(job, "wide"), 5000, cache)
    if job == "cluster":
        for workers in (1, 2):
            run = measure("ours", job, workers, cache)
            print(f"\nWorkers: {workers}. Fits per minute: {run.per_minute:.0f}.", flush=True)
    elif job == "growth":
        previous = measure("ours", "wide", 10_000, cache)
        yield row("growth, 10,000 rows", previous)
        for rows in (100_000, 1_000_000):
            run = measure("ours", "wide", rows, cache)
            factor, previous = run.seconds / previous.seconds, run
            met = factor <= 12 and run.megabytes <= 1500 and run.ess >= LEAST_ESS
            yield row(f"growth, {rows:,} rows", run, None, f"{factor:.1f} of 12 times, 1.5 GB", met)
    else:
        size, limit = ALONE[job]
        run = measure("ours", job, size, cache)
        yield row(job, run, None, f"{limit / 1000:g} GB", run.megabytes <= limit)


def main(jobs):
    if unknown := set(jobs) - set(JOBS):
        sys.exit(f"Unknown jobs {sorted(unknown)}. Choose from {JOBS}.")
    print("| job | ours | Bambi | ratio | our MB | Bambi's MB | our ESS | Bambi's ESS | target |")
    print("| --- |" + " ---: |" * 7 + " --- |", flush=True)
    verdicts = []
    with tempfile.TemporaryDirectory() as cache:
        for job in jobs:
            verdicts += beside_bambi(job) if job in BESIDE_BAMBI else alone(job, cache)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or JOBS))
