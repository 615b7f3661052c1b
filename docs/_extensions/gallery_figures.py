"""The gallery's pictures, with their axes labelled in words."""

import re
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import AutoLocator

import pymc_glms as pg

COVERS = tomllib.loads(Path(__file__).with_name("covers.toml").read_text(encoding="utf-8"))
COVER_SIZE = (3.6, 2.7)


def check_for(fit):
    """The name of the predictive plot that suits a fit's outcome."""
    outcome = fit.record.outcome
    if outcome.is_censored:
        return "ppc_survival"
    # Any model with an intercept gets the two bars of a binary outcome right.
    if outcome.support.labels == "two" and outcome.predictors:
        return "ppc_intervals"
    if outcome.support.labels:
        return "ppc_bars"
    if len(outcome) <= 60:
        return "ppc_intervals"
    return "ppc_rootogram" if outcome.support.discrete else "ppc_density"


def draw_check(entry, fit, info, path):
    """Save a fit's check, and give the plot's name."""
    name = COVERS.get(info.name, {}).get("checks", {}).get(entry.name) or check_for(fit)
    save(in_words(getattr(pg.plots, name)(fit), fit, info), path)
    return name


def draw_cover(fit, info, path):
    """Save a small picture of one of a dataset's fits."""
    cover = COVERS.get(info.name, {})
    figure, ax = plt.subplots(figsize=COVER_SIZE, layout="constrained")
    if "effects" in cover:
        pg.plots.effects(fit, **cover["effects"], caption=False, ax=ax)
    else:
        plot = getattr(pg.plots, cover.get("plot", check_for(fit)))
        plot(fit, **cover.get("arguments", {}), ax=ax)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    if isinstance(ax.xaxis.get_major_locator(), AutoLocator):
        ax.locator_params(axis="x", nbins=6)
    # At this size there is no room for a caption, or for a key but to the colours.
    for caption in list(ax.texts):
        caption.remove()
    if legend := ax.get_legend():
        keys = zip(legend.legend_handles, (x.get_text() for x in legend.get_texts()), strict=True)
        colours = [key for key in keys if not re.match("expected|observed|predicted|repl", key[1])]
        legend.remove()
        if colours:
            above = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0, "ncols": 3}
            look = {"frameon": False, "fontsize": 8, "handlelength": 1, "columnspacing": 1}
            ax.legend(*zip(*colours, strict=True), **above, **look)
    in_words(figure, fit, info)
    if "axes" in cover:
        ax.set(xlabel=cover["axes"][0], ylabel=cover["axes"][1])
    save(figure, path)


def in_words(figure, fit, info):
    """The figure, with the columns' meanings in place of their names."""
    outcome, cover = fit.record.outcome, COVERS.get(info.name, {})
    # Other columns may be ordinary words on an axis, as "density" and "rows" are.
    named = re.findall(r"[\w.]+", " ".join([outcome.axis_label, *outcome.predictors]))
    words = {name: short_meaning(info.columns[name]) for name in named if name in info.columns}
    if outcome.support.labels == "two" and outcome.name in words:
        words[outcome.axis_label] = f"share: {words[outcome.name].removeprefix('1 if ')}"
    pg.plots.relabel(figure, words | cover.get("labels", {}))
    given = cover.get("words", {})
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis):
            ticks = [tick.get_text() for tick in axis.get_ticklabels()]
            if given.keys() & ticks:
                axis.set_ticks(axis.get_ticklocs(), [given.get(tick, tick) for tick in ticks])
        for key in ax.get_legend().get_texts() if ax.get_legend() else ():
            key.set_text(given.get(key.get_text(), key.get_text()))
    return figure


def short_meaning(meaning):
    """The first clause of a column's meaning, as it would stand inside a sentence."""
    clause = re.split(r"[.:;](?: |$)| \(", meaning)[0]
    return clause if clause[1:2].isupper() else clause[0].lower() + clause[1:]


def save(figure, path):
    figure.savefig(path, dpi=100)
    plt.close(figure)
