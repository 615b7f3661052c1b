"""The datasets.

Each is described by one codebook, ``datasets/<name>.toml``. If it has columns that its files lack,
the function ``derive`` in ``datasets/<name>.py`` makes them.
"""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from pymc_glms.catalogue.download import fetch
from pymc_glms.errors import ModelError, UnknownNameError, nearest, require_choice


@dataclass(frozen=True)
class DatasetInfo:
    """A dataset's codebook.

    Attributes
    ----------
    name, title, description, source, credit, terms
        In words.
    columns
        The meaning of each column.
    bundled
        Whether it ships with the package. If not, it is downloaded on first use.
    matrices
        The meaning of each matrix that goes with it, such as distances between its rows.
    """

    name: str
    title: str
    description: str
    source: str
    credit: str
    terms: str
    columns: dict[str, str]
    bundled: bool = True
    matrices: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        facts = [f"{key.title()}: {getattr(self, key)}" for key in ("source", "credit", "terms")]
        lines = [f"{self.name}: {self.title}", self.description, *facts]
        for heading, meanings in {"Columns:": self.columns, "Matrices:": self.matrices}.items():
            if meanings:
                lines += [heading, *(f"  {name}: {text}" for name, text in meanings.items())]
        return "\n".join(lines)


def dataset_names() -> list[str]:
    """The names, sorted."""
    return sorted(path.stem for path in _folder().glob("*.toml"))


def list_datasets() -> pd.DataFrame:
    """List the datasets. Nothing is downloaded.

    Returns
    -------
    pandas.DataFrame
        Indexed by name: title, whether it is bundled, and credit.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.list_datasets().loc["kline", "title"]
    'Tool kits in Oceania'
    """
    infos = map(dataset_info, dataset_names())
    rows = [(info.name, info.title, info.bundled, info.credit) for info in infos]
    return pd.DataFrame(rows, columns=["name", "title", "bundled", "credit"]).set_index("name")


def dataset_info(name: str) -> DatasetInfo:
    """Describe a dataset. Nothing is downloaded.

    Parameters
    ----------
    name
        One of :func:`list_datasets`.

    Returns
    -------
    DatasetInfo
        Its source, credit and terms, and the meaning of each column.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.dataset_info("roaches").columns["y"]
    'Roaches caught in the traps.'
    """
    book = _codebook(name)
    words = {key: book[key] for key in ("title", "description", "source", "credit", "terms")}
    return DatasetInfo(
        name,
        **words,
        columns=dict(book["columns"]),
        bundled="download" not in book,
        matrices={key: file["meaning"] for key, file in book.get("matrices", {}).items()},
    )


def load_dataset(name: str, *, matrix: str | None = None) -> pd.DataFrame:
    """Load a dataset, downloading it first if it is not bundled or cached.

    Parameters
    ----------
    name
        One of :func:`list_datasets`.
    matrix
        One of the matrices that :func:`dataset_info` lists, to load in place of the table.

    Returns
    -------
    pandas.DataFrame
        A fresh copy.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.load_dataset("kline").shape
    (10, 8)
    """
    book = _codebook(name)
    if matrix is not None:
        if "matrices" not in book:
            raise ModelError(f"The dataset {name!r} has no matrix. Leave out matrix=.")
        require_choice("matrix", matrix, book["matrices"])
        return _read_download(book["matrices"][matrix])
    parts = [_read_download(file) for file in book.get("download", [])]
    table = pd.concat(parts or [pd.read_csv(_folder() / f"{name}.csv")], ignore_index=True)
    if (_folder() / f"{name}.py").exists():
        table = import_module(f"pymc_glms.datasets.{name}").derive(table)
    return table[list(book["columns"])].reset_index(drop=True)


def rows_of(name: str, condition: str) -> Callable[[], pd.DataFrame]:
    """An entry's own rows, loaded when needed: those that meet a ``DataFrame.query``."""
    return partial(_load_rows, name, condition)


def _load_rows(name: str, condition: str) -> pd.DataFrame:
    return load_dataset(name).query(condition).reset_index(drop=True)


def z_score(values: pd.Series) -> pd.Series:
    """A column less its mean, over its standard deviation. Missing values stay missing."""
    return (values - values.mean()) / values.std()


def download_files(name: str) -> list[Path]:
    """Put a dataset's files on this machine, and say where they are. A bundled one has none."""
    book = _codebook(name)
    files = [*book.get("download", []), *book.get("matrices", {}).values()]
    return [fetch(file["url"], file["sha256"]) for file in files]


def _read_download(file: dict[str, Any]) -> pd.DataFrame:
    path = fetch(file["url"], file["sha256"])
    if "object" in file:
        return _read_r_object(path, file["object"]).copy()
    table = pd.read_csv(path, sep=file.get("separator", ","), skiprows=file.get("title_lines", 0))
    return table.assign(**file.get("constants", {}))


@cache
def _read_r_object(path: Path, name: str) -> pd.DataFrame:
    """A data frame or a matrix of numbers, from one of R's files. They are slow to parse."""
    import rdata

    found = rdata.read_rda(path, default_encoding="utf8")[name]
    if isinstance(found, pd.DataFrame):
        # NumPy's types, as from a CSV file, in place of pandas's nullable ones.
        return pd.DataFrame({str(key): column.to_numpy() for key, column in found.items()})
    return found.to_pandas().rename_axis(index=None, columns=None)


def _folder() -> Path:
    return Path(next(iter(import_module("pymc_glms.datasets").__path__)))


@cache
def _codebook(name: str) -> dict[str, Any]:
    if name not in dataset_names():
        raise UnknownNameError(f"There is no dataset {name!r}. {nearest(name, dataset_names())}")
    with (_folder() / f"{name}.toml").open("rb") as file:
        return tomllib.load(file)
