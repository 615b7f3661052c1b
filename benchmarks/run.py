"""Time the jobs beside their peers, and print the tables of performance.md as Markdown.

A cold run starts with an empty compile cache, and a warm one with what earlier runs left. Run
nothing else meanwhile. The exit status says whether every target held and every fit was sound.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import tables

HERE = Path(__file__).resolve().parent
ROWS = 100_000
LEAST_ESS, SOUND_ESS = 1000, 400
# Beside R's point estimate, a posterior may take this many times as long, and seconds for imports.
TIMES_R, IMPORTS = 2, 2
R_SCRIPTS = {"R": "peers.R", "brms": "brms.R"}


class Run(NamedTuple):
    seconds: float
    megabytes: float
    ess: float = 0.0
    # What the job measured from within: the seconds of its fit, and some other figure.
    fit: float = 0.0
    figure: float = 0.0


class Line(NamedTuple):
    """A line of a table. If there is a target, `met` says whether it held."""

    job: str
    ours: Run
    theirs: Run | None = None
    target: str = ""
    met: bool = True
    least_ess: int = LEAST_ESS


class Bench(NamedTuple):
    """The folder with the compile cache, and the libraries that are run."""

    folder: str
    libraries: set[str]

    def measure(self, library: str, job: str, size: int = 0) -> Run:
        """One whole process."""
        command = [sys.executable, str(HERE / "jobs.py"), library, job, str(size)]
        if library in R_SCRIPTS:
            command = ["Rscript", str(HERE / R_SCRIPTS[library]), job]
        flags = {"PYTENSOR_FLAGS": f"base_compiledir={self.folder}", "NUMBA_CACHE_DIR": self.folder}
        # An installed package has its bytecode, as the peers do. A checkout must write its own.
        flags["PYTHONDONTWRITEBYTECODE"] = ""
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | flags, stdout=output, stderr=errors
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            errors.seek(0)
            if status:
                sys.exit(f"{library} failed on {job}:\n{errors.read()}")
            megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
            return Run(seconds, megabytes, **json.loads(output.read().splitlines()[-1]))

    def median_of(self, repeats: int, library: str, job: str, size: int = 0) -> Run:
        runs = [self.measure(library, job, size) for _ in range(repeats)]
        return Run(*map(statistics.median, zip(*runs, strict=True)))

    def warm(self, library: str, job: str, size: int) -> Run:
        self.measure(library, job, 500)
        return self.measure(library, job, size)

    def cold_then_warm(self, library: str, job: str, repeats: int) -> list[Run | None]:
        """With no repeats, there is no warm run."""
        if library not in self.libraries:
            return [None, None]
        with tempfile.TemporaryDirectory() as folder:
            if library == "code" and job != "by_hand":
                self.measure("export", job)
                shutil.copy(Path(self.folder) / f"{job}.pickle", folder)
            empty = self._replace(folder=folder)
            cold = empty.measure(library, job)
            return [cold, empty.median_of(repeats, library, job) if repeats else None]


def faster(job: str, ours: Run, theirs: Run | None, least: float | None) -> Line:
    """For the target of being at least so many times as fast."""
    if theirs is None or least is None:
        return Line(job, ours, theirs)
    target = "as fast" if least == 1 else f"{least:g} times"
    return Line(job, ours, theirs, target, theirs.seconds >= least * ours.seconds)


def small_job(
    job: str, peer: str, cold: float | None, warm: float | None, bench: Bench
) -> Iterator[Line]:
    """`cold` and `warm` are the least ratios to the peer."""
    runs = (bench.cold_then_warm(library, job, 3 if warm else 0) for library in ("ours", peer))
    for name, least, ours, theirs in zip(("cold", "warm"), (cold, warm), *runs, strict=True):
        if ours:
            yield faster(f"{job}, {name}", ours, theirs, least)


def real_table(job: str, bench: Bench) -> Iterator[Line]:
    """Our first run warms the cache."""
    bench.measure("ours", job)
    line = Line(job, bench.measure("ours", job))
    if "R" in bench.libraries:
        bench.measure("export", job)
        theirs = bench.measure("R", job)
        most = TIMES_R * theirs.seconds + IMPORTS
        line = line._replace(theirs=theirs, target=f"{most:.1f} s", met=line.ours.seconds <= most)
    yield line


def primates(bench: Bench) -> Iterator[Line]:
    """Our whole process, beside the sampling alone of brms, without its compilation."""
    ours, theirs = bench.warm("ours", "primates", 0), None
    if "brms" in bench.libraries:
        bench.measure("export", "primates")
        whole = bench.measure("brms", "primates")
        theirs = whole._replace(seconds=whole.fit)
    yield faster("primates", ours, theirs, 10)


def repeated(bench: Bench) -> Iterator[Line]:
    ours = bench.warm("ours", "repeated", ROWS)
    theirs = bench.warm("bambi", "repeated", ROWS) if "bambi" in bench.libraries else None
    yield faster("repeated, warm", ours, theirs, 50)


def wide(bench: Bench) -> Iterator[Line]:
    ours = bench.warm("ours", "wide", ROWS)
    theirs = bench.warm("bambi", "wide", ROWS) if "bambi" in bench.libraries else None
    line = faster("wide, warm", ours, theirs, 16)
    if theirs:
        met = line.met and ours.megabytes <= theirs.megabytes
        line = line._replace(target=f"{line.target}, no more memory", met=met)
    yield line
    yield Line("wide, equal tuning", bench.measure("ours", "equal_tuning", ROWS), theirs)


def criteria(bench: Bench) -> Iterator[Line]:
    fit = bench.median_of(3, "ours", "wide", ROWS)
    run = bench.median_of(3, "ours", "criteria", ROWS)
    factor = run.seconds / fit.seconds
    met = factor <= 4 and run.megabytes <= 1500
    yield Line("criteria", run, None, f"{factor:.1f} of 4 times wide, 1.5 GB", met)
    run = bench.median_of(3, "ours", "average", ROWS)
    factor = run.figure / fit.seconds
    met = factor <= 1 and run.megabytes <= 1000
    yield Line("average", run, None, f"the call takes {factor:.2f} of wide, 1 GB", met)


def growth(job: str, sizes: list[int], most: float, bench: Bench) -> Iterator[Line]:
    """Each size may take at most `most` times as long as the one before."""
    previous = bench.warm("ours", job, sizes[0])
    yield Line(f"{job}, {sizes[0]:,}", previous)
    for size in sizes[1:]:
        run = bench.measure("ours", job, size)
        factor, previous = run.seconds / previous.seconds, run
        met = factor <= most and (job != "wide" or run.megabytes <= 1500)
        limits = f"{factor:.1f} of {most} times" + (", 1.5 GB" if job == "wide" else "")
        yield Line(f"{job}, {size:,}", run, None, limits, met)


def smooth(bench: Bench) -> Iterator[Line]:
    basis, run = (bench.warm("ours", job, ROWS) for job in ("basis", "smooth"))
    yield Line("basis", basis)
    factor = run.seconds / basis.seconds
    yield Line("smooth", run, None, f"{factor:.1f} of 3 times basis", factor <= 3)


def large_structure(job: str, most_seconds: float, bench: Bench) -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as empty:
        run = bench._replace(folder=empty).measure("ours", job)
    yield Line(f"{job}, cold", run, None, f"{most_seconds} s", run.seconds <= most_seconds)


def within(
    job: str,
    bench: Bench,
    *,
    size: int = 0,
    fit: float | None = None,
    call: float | None = None,
    share: float | None = None,
    least_ess: int = LEAST_ESS,
) -> Iterator[Line]:
    """Limits on the seconds of the `fit` and of the `call`, and on the call's `share` of a fit."""
    # A ratio of two short times is too noisy to judge from one run.
    run = bench.median_of(3 if share else 1, "ours", job, size)
    limits = [
        ("the fit in {:g} s", run.fit, fit),
        ("the call in {:g} s", run.figure, call),
        ("the call in {:.0%} of the fit", run.figure / run.fit, share),
    ]
    target = ", ".join(text.format(most) for text, _, most in limits if most)
    yield Line(job, run, None, target, all(x <= most for _, x, most in limits if most), least_ess)


def cluster(bench: Bench) -> Iterator[Line]:
    bench.measure("ours", "first")
    for workers in (1, 2):
        yield Line(f"cluster of {workers}", bench.measure("ours", "cluster", workers))


type Columns = dict[str, Callable[[Run], str]]
type Jobs = dict[str, Callable[[Bench], Iterator[Line]]]

SECONDS: Columns = {"seconds": lambda x: f"{x.seconds:.1f}", "MB": lambda x: f"{x.megabytes:,.0f}"}
ESS: Columns = {"ESS": lambda x: f"{x.ess:,.0f}"}
FROM_WITHIN: Columns = {
    "the fit's seconds": lambda x: f"{x.fit:.1f}",
    "the call's seconds": lambda x: f"{x.figure:.1f}" if x.figure > 1e-3 else "",
}
WHOLE = SECONDS | ESS


class Table(NamedTuple):
    title: str
    jobs: Jobs
    columns: Columns = WHOLE
    peer: str = ""

    def cells(self, line: Line) -> dict[str, str]:
        """A line's figures, by heading. R has no ESS, and its ratio is the other way up."""
        cells = {name: text(line.ours) for name, text in self.columns.items()}
        if self.peer:
            is_r, theirs = self.peer == "R", line.theirs
            for name, text in (SECONDS if is_r else WHOLE).items():
                cells[f"{self.peer}'s {name}"] = text(theirs) if theirs else ""
            ratio = (line.ours.seconds / theirs.seconds) ** (1 if is_r else -1) if theirs else 0
            cells["times as long" if is_r else "times as fast"] = f"{ratio:.1f}" if ratio else ""
        return cells

    def run(self, names: list[str], bench: Bench) -> bool:
        """Print it, and say whether every line passes."""
        passes = []
        for line in (line for name in names for line in self.jobs[name](bench)):
            cells, is_mixed = self.cells(line), line.ours.ess >= line.least_ess
            if not passes:
                print(f"\n## {self.title}\n\n| job | {' | '.join(cells)} | target |")
                print("| --- |" + " ---: |" * len(cells) + " --- |")
            verdict = f"{line.target}: {'met' if line.met else 'MISSED'}" if line.target else ""
            verdict += "" if is_mixed else " ESS TOO LOW"
            print("|", " | ".join([line.job, *cells.values(), verdict]), "|", flush=True)
            passes.append(line.met and is_mixed)
        return all(passes)


BESIDE_BAMBI: Jobs = {
    "afternoon": partial(small_job, "afternoon", "bambi", 2, None),
    "first": partial(small_job, "first", "bambi", 1.5, 2),
    "lesson": partial(small_job, "lesson", "bambi", None, 2.5),
    "kfold": partial(small_job, "kfold", "bambi", None, 6),
    "repeated": repeated,
    "wide": wide,
}
BESIDE_CODE: Jobs = {
    x: partial(small_job, x, "code", 1, 2) for x in ("nonlinear", "se", "mi", "ar")
} | {"by_hand": partial(small_job, "by_hand", "code", None, 1)}
CALLS: Jobs = {
    "million": partial(within, "million", size=1_000_000, fit=11.6),
    "ordinal": partial(within, "ordinal", fit=12, call=5),
    "two_visits": partial(within, "two_visits", fit=16.7, least_ess=SOUND_ESS),
    "trial": partial(within, "trial", share=1),
    "ticks": partial(within, "ticks", share=2, least_ess=SOUND_ESS),
    "survival": partial(within, "survival", share=2),
    "curves": partial(within, "curves", share=1),
    "figure": partial(within, "figure", share=1),
    "tree": partial(within, "tree", share=2),
    "theophylline": partial(within, "theophylline", share=2),
    "spatial": partial(within, "spatial"),
    "laplace": partial(within, "laplace", size=ROWS, share=1 / 3),
}
LARGE: Jobs = {
    "growth": partial(growth, "wide", [10_000, 100_000, 1_000_000], 12),
    "criteria": criteria,
    "groups": partial(growth, "groups", [1000, 10_000], 15),
    "smooth": smooth,
    "categories": partial(large_structure, "categories", 29),
    "slopes": partial(large_structure, "slopes", 21),
}
TABLES = [
    Table("Beside R", {job: partial(real_table, job) for job in tables.ALL}, peer="R"),
    Table("Beside brms", {"primates": primates}, peer="brms"),
    Table("Beside Bambi", BESIDE_BAMBI, peer="Bambi"),
    Table("Beside a model's own code", BESIDE_CODE, peer="nutpie"),
    Table("A fit, and the call after it", CALLS, FROM_WITHIN | ESS),
    Table("Large tables and large models", LARGE),
    Table("Many fits", {"cluster": cluster}, {"fits a minute": lambda x: f"{x.figure:.0f}"}),
]


def has_r(packages: set[str]) -> bool:
    command = ["Rscript", "-e", "; ".join(f"library({name})" for name in sorted(packages))]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def main() -> int:
    known = [name for table in TABLES for name in table.jobs]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=known, help=f"any of: {', '.join(known)}")
    parser.add_argument("--ours", action="store_true", help="leave out the peers")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(known):
        parser.error(f"Unknown jobs {sorted(unknown)}. Choose from {known}.")
    libraries = {"ours"} if arguments.ours else {"ours", "bambi", "code", *R_SCRIPTS}
    needed = {
        "R": {tables.ALL[job].package for job in arguments.jobs if job in tables.ALL},
        "brms": {"brms", "cmdstanr"} if "primates" in arguments.jobs else set(),
    }
    for library, packages in needed.items():
        if library in libraries and packages and not has_r(packages):
            print(f"There is no Rscript with {sorted(packages)} here, so its columns are skipped.")
            libraries.remove(library)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(folder, libraries)
        verdicts = [x.run([job for job in x.jobs if job in arguments.jobs], bench) for x in TABLES]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
