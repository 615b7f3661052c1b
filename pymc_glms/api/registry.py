"""The catalogue's entries, by name and by the book's label."""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import pandas as pd

from pymc_glms import families
from pymc_glms._support.listed import as_list
from pymc_glms.api.glm import GLM
from pymc_glms.api.pymc_model import PyMCModel
from pymc_glms.catalogue.datasets import dataset_names
from pymc_glms.errors import ModelError, UnknownNameError, nearest, require_choice, require_count

type Model = GLM | PyMCModel

# What the listing gives as the family of a model that has no formula.
WRITTEN_IN_PYMC = "pymc"
BOOKS = {"rethinking": "Statistical Rethinking", "ros": "Regression and Other Stories"}
# What begins the label of a model in the second edition of Statistical Rethinking.
SECOND_EDITION = "2e:"


@dataclass(frozen=True)
class Entry:
    """A model with what the listing and the gallery say of it."""

    name: str
    model: Model
    title: str
    teaches: str
    labels: tuple[str, ...]
    dataset: str | None
    book: str | None
    chapters: tuple[int, ...]
    topics: tuple[str, ...]
    trouble: str

    @property
    def chapter(self) -> int | None:
        """The first of its chapters."""
        return self.chapters[0] if self.chapters else None

    @property
    def label(self) -> str | None:
        """The first of its labels."""
        return self.labels[0] if self.labels else None

    @property
    def keys(self) -> tuple[str, ...]:
        """All that it can be looked up by."""
        return (self.name, *self.labels)

    @property
    def family(self) -> str:
        """As the listing has it."""
        return self.model.family if isinstance(self.model, GLM) else WRITTEN_IN_PYMC

    @property
    def formula(self) -> str:
        """The main formula, which a hand-written model lacks."""
        return self.model.formula if isinstance(self.model, GLM) else ""

    def mentions(self, words: str) -> bool:
        """Whether its name, title, topics and `teaches` hold every word, in either case."""
        text = " ".join([self.name, self.title, *self.topics, self.teaches]).casefold()
        return all(word in text for word in words.casefold().split())


_ENTRIES: dict[str, Entry] = {}
_MODELS = "pymc_glms.models"


def entries() -> list[Entry]:
    """Every entry, in the order of the names' first parts."""
    _import_models()
    return sorted(_ENTRIES.values(), key=lambda entry: entry.name.partition(".")[0])


def find_entry(name: str) -> Entry:
    """An entry by its name or label."""
    _import_models(only=str(name).partition(".")[0])
    if name in _ENTRIES:
        return _ENTRIES[name]
    known = {key: entry for entry in entries() for key in entry.keys}
    if name in known:
        return known[name]
    label = SECOND_EDITION + str(name).removeprefix(SECOND_EDITION)
    left_out = import_module(_MODELS).LEFT_OUT
    if label in known:
        advice = f"For that model of the second edition of Statistical Rethinking, use {label!r}."
    elif label in left_out:
        advice = left_out[label]
    else:
        advice = nearest(name, [key for key in known if key.startswith(f"{name}.")] or known)
    raise UnknownNameError(f"There is no model {name!r}. {advice}")


def register[M: (GLM, PyMCModel)](
    name: str,
    model: M,
    *,
    title: str = "",
    teaches: str = "",
    label: str | Sequence[str] | None = None,
    dataset: str | None = None,
    book: str | None = None,
    chapter: int | Sequence[int] | None = None,
    topics: str | Sequence[str] | None = None,
    trouble: str = "",
    replace: bool = False,
    built_in: bool = False,
) -> M:
    """Add a model to the catalogue.

    Parameters
    ----------
    name
        By convention ``"dataset.model"``.
    model
        A `GLM` or a `PyMCModel`, with data of its own.
    title, teaches
        A few words, and a sentence on what it is there to show.
    label
        A second name, such as the book's, or a list of them.
    dataset
        The default is the part of the name before the dot.
    book, chapter
        Where it belongs, for :func:`list_models`. It may have a list of chapters.
    topics
        A subject such as ``"overdispersion"``, or a list of them with the main one first.
    trouble
        For a model that is meant to fail, what its fit warns of, such as ``"prior conflict"``.
    replace
        Whether it may take the place of an entry with the same name.
    built_in
        For the package's own entries, so that one dataset's can be loaded alone. Any other model
        first loads them all, to check that its name and labels are free.

    Returns
    -------
    GLM or PyMCModel
        The model itself.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> model = pg.get_model("roaches.poisson").update("y ~ treatment")
    >>> pg.register("course.first", model, title="Week 1") is pg.get_model("course.first")
    True
    """
    if not isinstance(name, str) or not isinstance(model, GLM | PyMCModel):
        raise ModelError("register takes a name, and a GLM or a PyMCModel.")
    labels: tuple[str, ...] = tuple(filter(None, as_list(label)))
    chapters = tuple(as_list(chapter))
    topics = tuple(filter(None, as_list(topics)))
    for number in chapters:
        require_count("chapter", number, minimum=0)
    if not built_in:
        _import_models()
    others = [entry for entry in _ENTRIES.values() if not (replace and entry.name == name)]
    if taken := {name, *labels} & {key for x in others for key in x.keys}:
        raise ModelError(
            f"{taken.pop()!r} is already in the catalogue. Pass replace=True or rename it."
        )
    dataset = dataset or (name.partition(".")[0] if "." in name else None)
    _ENTRIES[name] = Entry(
        name, model, title, teaches, labels, dataset, book, chapters, topics, trouble
    )
    return model


def get_model(name: str) -> Any:
    """Look up a model.

    Parameters
    ----------
    name
        Its name, or its number in *Statistical Rethinking*: ``"2e:m8.3"`` in the second edition,
        and ``"m10.14"`` in the first.

    Returns
    -------
    GLM or PyMCModel

    Raises
    ------
    KeyError
        With the nearest names.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.get_model("m10.14").formula
    'total_tools ~ 1'
    """
    return find_entry(name).model


def list_models(
    dataset: str | None = None,
    family: str | None = None,
    *,
    search: str | None = None,
    book: str | None = None,
    chapter: int | None = None,
) -> pd.DataFrame:
    """List the catalogue.

    Parameters
    ----------
    dataset, family
        Keep only the entries with this dataset, or this family. That of a `PyMCModel` is
        ``"pymc"``.
    search
        Keep only those whose name, title, topics or ``teaches`` hold all of these words.
    book, chapter
        Keep only those of ``"rethinking"`` (the second edition of *Statistical Rethinking*) or of
        ``"ros"`` (*Regression and Other Stories*), and of this chapter.

    Returns
    -------
    pandas.DataFrame
        Indexed by name: dataset, family, formula, title, label, teaches, book and chapter. An entry
        that serves several chapters shows the one that was asked for, or else its first.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.list_models(family="geometric").index.tolist()
    ['waiting.geometric']
    >>> pg.list_models(book="rethinking", chapter=8, search="tulips")["label"].tolist()
    ['2e:m8.4', '2e:m8.5']
    """
    found = everything = entries()
    if dataset is not None:
        own = [x.dataset for x in everything if x.dataset]
        require_choice("dataset", dataset, [*dataset_names(), *own])
        found = [x for x in found if x.dataset == dataset]
    if family is not None:
        require_choice("family", family, [*families.names(), WRITTEN_IN_PYMC])
        found = [x for x in found if x.family == family]
    if book is not None:
        require_choice("book", book, [x.book for x in everything if x.book])
        found = [x for x in found if x.book == book]
    if chapter is not None:
        require_count("chapter", chapter, minimum=0)
        found = [x for x in found if chapter in x.chapters]
    if search is not None:
        if not isinstance(search, str):
            raise ModelError(f"search takes words in one string, not {search!r}.")
        found = [x for x in found if x.mentions(search)]
    columns = ["name", "dataset", "family", "formula", "title", "label", "teaches", "book"]
    table = pd.DataFrame([[getattr(x, key) for key in columns] for x in found], columns=columns)
    table["chapter"] = pd.array([x.chapter if chapter is None else chapter for x in found], "Int64")
    return table.set_index("name")


def _entry_name(model: Model) -> str | None:
    """The name of the entry that a model is, or that a fit's model was fitted from."""
    return next((x.name for x in _ENTRIES.values() if _origin(x.model) is _origin(model)), None)


def _origin(model: Model) -> object:
    if isinstance(model, PyMCModel):
        return model.origin
    return model.description.origin or model.description


def name_models(models: Sequence[Model]) -> list[str]:
    """A different name for each model: its entry's if it is one, or else what it is made from."""
    names: list[str] = []
    for model in models:
        made_from = (
            f"{model.family}: {'; '.join(model.formulas)}"
            if isinstance(model, GLM)
            else repr(model)
        )
        name = base = _entry_name(model) or made_from
        while name in names:
            name = f"{base} ({sum(other.startswith(base) for other in names) + 1})"
        names.append(name)
    return names


@cache
def _import_models(only: str | None = None) -> None:
    """Import the modules of ``models/``, each of which registers its entries."""
    for module in pkgutil.iter_modules(import_module(_MODELS).__path__):
        if only in (None, module.name):
            import_module(f"{_MODELS}.{module.name}")
