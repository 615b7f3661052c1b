"""Write a fit's record, and read it back. No code from a file is ever run."""

import json
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pymc_glms import families
from pymc_glms._support.atomic import write_atomically
from pymc_glms._version import __version__
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError, ModelError
from pymc_glms.families import Family
from pymc_glms.posterior.datatree import to_datatree
from pymc_glms.posterior.draws import array_of
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.record import FitRecord
from pymc_glms.problem.description import Description
from pymc_glms.problem.prior_keys import Choices
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.mixing import Mixing
from pymc_glms.storage.columns import decode_column, decode_frame, encode_column
from pymc_glms.storage.migrations import FORMAT, upgrade
from pymc_glms.storage.schema import (
    decode,
    decode_design,
    decode_prior,
    encode,
    encode_design,
    encode_prior,
)

# The attribute that describes the model says which kind of fit a file holds.
FORMULA_KEY, HANDWRITTEN_KEY = "pymc_glms_description", "pymc_glms_pymc_model"
CHECKSUM, FIRST_FORMAT_WITH_CHECKSUM = "pymc_glms_checksum", 4


def save_record(record: FitRecord, path: str | Path) -> None:
    """Write the draws, the resolved model and the columns that it uses."""
    problem, model, table = record.draws.problem, record.description, record.outcome.table
    design, layout, is_built_in = problem.design, problem.layout, families.is_built_in(model.family)
    if not is_built_in and model.family.name in families.RESERVED:
        raise ModelError(
            f"This family of your own is called {model.family.name!r}, so the file would load as "
            "the built-in one. Give its class another `name`, and register it."
        )
    used = [name for name in table.names if name in design.columns]
    stored = [encode_column(table, name) for name in used]
    imputed = [
        (number, *encode_column(other, name))
        for number, other in enumerate(map(Table, model.other_tables))
        for name in used
        if not other.series(name).array.equals(table.series(name).array)
    ]
    names = np.array(layout.names, dtype=object)
    description = {
        "package_version": __version__,
        "formulas": model.formulas,
        "family": model.family.name,
        "family_is_built_in": is_built_in,
        "link": model.link,
        "center": model.center,
        "design": encode_design(design),
        "log_likelihood_sample": _likelihood_sample(record.draws),
        "priors_given": {key: encode_prior(prior) for key, prior in model.choices.priors.items()},
        "priors_inherited": sorted(model.choices.inherited),
        "priors_scopes": {key: sorted(terms) for key, terms in model.choices.scopes.items()},
        "priors_in_force": {names[at]: encode_prior(prior) for at, prior in layout.priors.items()},
        "variables": {x.name: names[x.positions.ravel()].tolist() for x in problem.variables},
        "columns": [entry for entry, _ in stored],
        "imputed_columns": [entry | {"table": number} for number, entry, _ in imputed],
        "settings": encode(record.settings),
        "attempts": record.samples.attempts,
        "findings": record.samples.findings,
        "seed": record.seed,
        "dropped_rows": record.dropped,
        "left_out": record.draws.left_out,
    }
    tree = to_datatree(problem, record.samples.values, record.samples.statistics)
    arrays = {f"column_{i}": ("row", x) for i, (_, x) in enumerate(stored)}
    arrays |= {f"imputed_{i}": ("row", x) for i, (*_, x) in enumerate(imputed)}
    tree["model_data"] = xr.Dataset(arrays)
    tree.attrs = {FORMULA_KEY: json.dumps(description)}
    write_tree(tree, path)


def write_tree(tree: xr.DataTree, path: str | Path) -> None:
    """Write arrays with the format's number. Each has a checksum, and so has the description."""
    tree.attrs["pymc_glms_format"] = FORMAT
    tree.attrs[CHECKSUM] = _checksum(tree)
    checksums = {
        node.path: {name: {"fletcher32": True} for name in node.data_vars} for node in tree.leaves
    }
    # Python crashes if a view of xarray's buffer is left in a traceback for the collector to find.
    with tree.to_netcdf(engine="h5netcdf", encoding=checksums) as view:
        content = bytes(view)
    write_atomically(path, content)


def read_tree(path: str | Path) -> xr.DataTree:
    """A file's contents, unless it is damaged, is not ours, or has a newer format."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", decode_cf=False) as opened:
                tree = opened.load()
        except Exception as error:
            raise DataError(
                f"{path} is truncated, damaged or not a NetCDF file: {error}"
            ) from error
    version = tree.attrs.get("pymc_glms_format")
    if not isinstance(version, int | np.integer):
        raise DataError(f"{path} is a NetCDF file, but not a fit saved by pymc_glms.")
    if version > FORMAT:
        raise DataError(
            f"{path} has format {version}, newer than this version of pymc_glms reads "
            f"(format {FORMAT}). Upgrade the package."
        )
    is_checked = version >= FIRST_FORMAT_WITH_CHECKSUM or CHECKSUM in tree.attrs
    if is_checked and tree.attrs.get(CHECKSUM) != _checksum(tree):
        raise DataError(f"{path} is damaged: its description does not match its checksum.")
    return tree


def _checksum(tree: xr.DataTree) -> int:
    """Of the root's attributes, whose text NetCDF itself does not protect."""
    attributes = {name: str(x) for name, x in tree.attrs.items() if name != CHECKSUM}
    return zlib.crc32(json.dumps(attributes, sort_keys=True).encode())


def restore(tree: xr.DataTree, path: str | Path) -> FitRecord:
    """The fit of one of our own models, from what `read_tree` found at a path."""
    try:
        return _restore(tree, int(tree.attrs["pymc_glms_format"]))
    except ModelError as error:
        raise ModelError(f"{path} describes a model that cannot be built: {error}") from error
    except Exception as error:  # Older formats have no checksum, so any value may be altered.
        raise DataError(
            f"{path} is damaged: its contents do not fit together ({error!r})."
        ) from error


def _restore(tree: xr.DataTree, version: int) -> FitRecord:
    described = json.loads(tree.attrs[FORMULA_KEY])
    frame, family = decode_frame(tree, described), _family(described)
    upgrade(described, version, frame, family)
    design = decode_design(described["design"], family, described["link"])
    choices = Choices(
        {key: decode_prior(prior) for key, prior in described["priors_given"].items()},
        frozenset(described["priors_inherited"]),
        {key: frozenset(decode(terms)) for key, terms in described["priors_scopes"].items()},
    )
    # The stored priors win, so that a change to the default rule never changes an old fit.
    in_force = {name: decode_prior(prior) for name, prior in described["priors_in_force"].items()}
    rows, accepted = design.encode(frame, "likelihood"), replace(choices, were_accepted=True)
    problem = Problem.assemble(design, rows, accepted, in_force)
    samples = _samples(tree, described, problem)
    posterior = Posterior(problem, samples.values, frame, tuple(described["left_out"]))
    expected = described["log_likelihood_sample"]
    if (
        expected
        and not families.is_built_in(family)
        and not np.allclose(_likelihood_sample(posterior), expected)
    ):
        raise ModelError(
            f"the family that is registered as {family.name!r} has another density than the one "
            "that was fitted. Register the original."
        )
    model = Description(
        tuple(described["formulas"]),
        family,
        described["link"],
        described["center"],
        choices,
        nonlinear=design.is_nonlinear,
        matrices=design.learned.matrices,
    )
    settings = decode(described["settings"])
    # Each further table is stored as the columns in which it differs from the first.
    others = tuple(frame.copy() for _ in range(settings.tables - 1))
    for i, entry in enumerate(described["imputed_columns"] if others else ()):
        array = tree["model_data"][f"imputed_{i}"].to_numpy()
        others[entry["table"]][entry["name"]] = decode_column(entry, array)
    resolved = replace(problem, other_tables=tuple(design.encode(x, "likelihood") for x in others))
    model = replace(model, source=frame, resolved=resolved, other_tables=others)
    return FitRecord.of(
        posterior, samples, described["seed"], model, settings, described["dropped_rows"]
    )


def _family(described: dict[str, Any]) -> Family:
    name = described["family"]
    if described.get("family_is_built_in", name in families.RESERVED):
        return families.built_in(name)
    if name not in families.names() or families.is_built_in(families.get(name)):
        raise ModelError(
            f"it was fitted with a family of your own called {name!r}. A family of your own must "
            "be registered before the file is loaded."
        )
    return families.get(name)


def _samples(tree: xr.DataTree, described: dict[str, Any], problem: Problem) -> Samples:
    draws: dict[str, np.ndarray] = {}
    for variable, names in described["variables"].items():
        array = tree["posterior"][variable].to_numpy()
        draws |= dict(
            zip(names, np.moveaxis(array.reshape(*array.shape[:2], -1), -1, 0), strict=True)
        )
    if draws.keys() != set(problem.layout.names):
        raise ValueError("the stored parameters are not the design's")
    values = np.stack([draws[name] for name in problem.layout.names], axis=-1)
    statistics = {str(name): x.to_numpy() for name, x in tree["sample_stats"].data_vars.items()}
    statistics["diverging"] = statistics["diverging"].astype(bool)
    attempts = tuple(described["attempts"])
    last = {attempt.get("table", 1): attempt for attempt in attempts} or {1: {}}
    by_table = np.split(values, len(last)), np.split(statistics["diverging"], len(last))
    mixing = Mixing.within(list(map(Mixing.recorded, *by_table, last.values())))
    return Samples(values, statistics, mixing, attempts, tuple(described["findings"]))


def _likelihood_sample(posterior: Posterior) -> list[float]:
    """A few log likelihoods, by which a loader can tell that it has the same family."""
    rows = np.arange(min(len(posterior.outcome), 8))
    return array_of(posterior.thinned(1), "logp", rows)[0].tolist()
