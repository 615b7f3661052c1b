"""The ``pymc-glms`` command. Progress and warnings go to standard error."""

import json
import sys
import warnings
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

import pymc_glms as pg
from pymc_glms.errors import UnknownNameError, require_choice

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(
    help="Fit, compare and report the catalogue's models, by name or by the book's label.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Name = Annotated[str, typer.Argument(help="Such as roaches.poisson or m10.3.")]
Names = Annotated[list[str], typer.Argument(help="Such as m10.11 m10.12.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same draws.")]
Draws = Annotated[int, typer.Option(help="Draws in each of the four chains.")]


@app.callback()
def import_models(
    models: Annotated[
        list[str] | None,
        typer.Option(
            envvar="PYMC_GLMS_MODELS",
            metavar="MODULE",
            help="Import this module or package first, so that it registers your own models.",
        ),
    ] = None,
) -> None:
    """Import the user's modules, which may be installed or in the current folder."""
    if models:
        sys.path.append(str(Path.cwd()))
    for name in (name.removesuffix(".py") for name in models or ()):
        if not all(part.isidentifier() for part in name.split(".")):
            raise pg.ModelError(
                f"--models takes the name of a module, such as course, not {name!r}."
            )
        try:
            import_module(name)
        except ModuleNotFoundError as error:
            raise pg.ModelError(
                f"Cannot import {name!r}: {error}. Install it, or work in the folder that has it."
            ) from error


@app.command("list")
def list_entries(
    dataset: Annotated[str | None, typer.Option(help="Only this dataset's models.")] = None,
    family: Annotated[str | None, typer.Option(help="Only models of this family.")] = None,
    search: Annotated[
        str | None, typer.Option(help="Only models whose description has these words.")
    ] = None,
    book: Annotated[str | None, typer.Option(help="Only this book's: rethinking or ros.")] = None,
    chapter: Annotated[int | None, typer.Option(help="Only this chapter's.")] = None,
    as_json: Json = False,
) -> None:
    """List the models."""
    table = pg.list_models(dataset, family, search=search, book=book, chapter=chapter)
    if as_json:
        _print_json(_records(table, "name"))
    elif table.empty:
        print("No model matches.", file=sys.stderr)
    else:
        _print_table(table[["label", "title"]].fillna(""), "name", "left")


@app.command()
def show(
    name: Name,
    code: Annotated[bool, typer.Option("--code", help="Print the model as plain PyMC.")] = False,
    as_json: Json = False,
) -> None:
    """Describe a model."""
    from pymc_glms.api.registry import find_entry

    entry = find_entry(name)
    model = entry.model
    facts = {key: getattr(entry, key) for key in ("name", "label", "title", "teaches", "dataset")}
    facts |= {"labels": entry.labels, "family": entry.family}
    facts |= {"book": entry.book, "chapters": entry.chapters, "topics": entry.topics}
    if isinstance(model, pg.GLM):
        facts |= {"link": model.link, "formulas": model.formulas}
        facts["priors"] = {key: str(prior) for key, prior in model.priors.items()}
    if as_json:
        _print_json(facts | ({"code": model.code()} if code else {}))
    elif code:
        print(model.code(), end="")
    else:
        facts["label"] = ", ".join(facts.pop("labels"))
        facts |= {key: ", ".join(map(str, facts[key])) for key in ("chapters", "topics")}
        facts["formulas"] = "\n".join(facts.get("formulas", ()))
        facts["priors"] = "\n".join(f"{key} ~ {x}" for key, x in facts.get("priors", {}).items())
        table = Table(box=None, show_header=False, pad_edge=False)
        for key, value in facts.items():
            if value:
                table.add_row(Text(key, style="bold"), Text(value))
        Console().print(table)
        if isinstance(model, pg.PyMCModel):  # Its code is all the definition that it has.
            print(f"\n{model.code()}", end="")


@app.command()
def fit(
    name: Name,
    save: Annotated[Path | None, typer.Option(help="Write the fit to this NetCDF file.")] = None,
    seed: Seed = None,
    draws: Draws = 1000,
    as_json: Json = False,
) -> None:
    """Fit a model and print its summary."""
    model = pg.get_model(name)
    _require_folder(save)
    fitted = model.fit(seed=seed, draws=draws)
    if save:
        fitted.save(save)
    if as_json:
        _print_json(_records(fitted.summary(), "parameter"))
    else:
        print(fitted)


@app.command()
def compare(
    names: Names,
    criterion: Annotated[str, typer.Option(help="loo, waic or kfold.")] = "loo",
    seed: Seed = None,
    draws: Draws = 1000,
    as_json: Json = False,
) -> None:
    """Rank models of the same rows by how well they predict."""
    require_choice("criterion", criterion, ("loo", "waic", "kfold"))
    table = pg.compare(_fit_all(names, seed, draws), criterion, seed=seed)
    if as_json:
        _print_json(_records(table, "name"))
    else:
        _print_table(table.map("{:.2f}".format), "name", "right")


@app.command()
def report(
    names: Names,
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML file.")] = Path(
        "report.html"
    ),
    seed: Seed = None,
    draws: Draws = 1000,
) -> None:
    """Write an HTML page with each model's summary and checks, and their comparison."""
    _require_folder(output)
    print(pg.report(_fit_all(names, seed, draws), output))


@app.command()
def lessons(
    folder: Annotated[Path, typer.Argument(help="It is made if it does not exist.")],
    solutions: Annotated[
        bool, typer.Option("--solutions", help="Include the solutions of the exercises.")
    ] = False,
) -> None:
    """Write the lessons as Jupyter notebooks. A file that exists is left as it is."""
    from pymc_glms.export.notebooks import notebooks

    folder = folder.expanduser()
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder for the notebooks.")
    folder.mkdir(parents=True, exist_ok=True)
    kept = []
    for name, text in notebooks(solutions).items():
        try:
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
            print(folder / name)
        except FileExistsError:
            kept.append(name)
    if kept:
        print(
            f"Left as they were, since they exist: {', '.join(kept)}. "
            "For fresh copies, name another folder.",
            file=sys.stderr,
        )


@app.command()
def download() -> None:
    """Fetch every dataset that is not bundled, so that no model needs the network later."""
    from pymc_glms.catalogue.datasets import dataset_names, download_files

    failures = []
    for name in dataset_names():
        try:
            for path in download_files(name):
                print(f"{name}: {path}")
        except pg.DataError as error:
            failures.append(str(error))
    if failures:
        raise pg.DataError("\n".join(failures))


def main() -> None:
    """Run the command. A mistake gets a message and a non-zero exit, and no traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(
            f"Warning: {message}", file=sys.stderr
        )
        try:
            app()
        except (pg.DataError, pg.ModelError, UnknownNameError, OSError) as error:
            sys.exit(f"Error: {error}")


def _fit_all(names: list[str], seed: int | None, draws: int) -> dict[str, Any]:
    models = [pg.get_model(name) for name in names]
    return pg.fit_many(models, seed=seed, draws=draws)


def _require_folder(path: Path | None) -> None:
    if path and not path.expanduser().resolve().parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")


def _records(table: "pd.DataFrame", key: str) -> list[dict[Any, Any]]:
    rows = table.rename_axis(key).reset_index().astype(object)
    return rows.where(rows.notna(), None).to_dict("records")


def _print_json(content: Any) -> None:
    print(json.dumps(content, indent=2))


def _print_table(frame: "pd.DataFrame", key: str, justify: Any) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column(key, no_wrap=True)
    for column in frame.columns:
        table.add_column(str(column), justify=justify)
    for name, row in frame.iterrows():
        table.add_row(*(Text(str(cell)) for cell in (name, *row)))
    Console().print(table)
