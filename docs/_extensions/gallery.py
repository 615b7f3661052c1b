"""Write the gallery from the registry: a page for each dataset, and a grid of their pictures.

The pages are plain Markdown and pictures. They are made from the fits that the tests keep, so
that no entry is fitted twice.
"""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from gallery_figures import COVERS, draw_check, draw_cover

import pymc_glms as pg
from pymc_glms.api.registry import BOOKS, entries, find_entry

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from entry_fits import entry_fit

# The front page's sections, with their topics. Any other topic gets a section of its own.
SECTIONS = {
    "Straight lines": ["linear regression", "priors", "several predictors", "checking"],
    "Interactions, transformations and curves": ["interactions", "transformations", "curves"],
    "Causes": ["causal inference"],
    "Experiments and surveys": ["experiments", "poststratification"],
    "Overfitting and sampling": ["overfitting", "sampling"],
    "Yes or no": ["logistic regression"],
    "Counts": ["counts", "overdispersion", "extra zeros"],
    "Categories and waiting times": ["categories", "survival"],
    "Groups, and things that covary": ["multilevel models", "covariance"],
    "Errors and gaps": ["measurement error", "missing data"],
    "Models from a theory": ["scientific models"],
}
INTRODUCTION = """\
# Gallery

Each picture leads to a dataset's page, which has its columns, and each model's notation, code,
summary and check. A picture shows one of those models, with any other predictors held at typical
values. To find a model by a word, use `pg.list_models(search="overdispersion")`, and by its number
in a book, see [From the books](../books.md)."""
TROUBLES = {
    "prior conflict": "The data contradict this model's priors.",
    "incomplete imputation": "The model of the uncertain predictor omits one that predicts it.",
    "poor sampling": "This posterior is too hard to sample, so the draws cannot be trusted.",
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(str(x).replace("|", "\\|") for x in line) + " |" for line in lines
    )


def source_of(entry):
    """Where the books have an entry."""
    labels = " and ".join(f"`{label}`" for label in entry.labels)
    chapter = f"chapter {entry.chapter} of *{BOOKS[entry.book]}*" if entry.chapters else ""
    return ", in ".join(filter(None, [labels, chapter]))


def code_of(model):
    """A model's code, without the thousands of numbers of a large matrix."""
    matrix = r"(?m)(^ +\[[-\d.e, ]+\],?\n){20,}"
    return re.sub(matrix, "    ...  # model.code() has every row.\n", model.code())


def section(entry, fit, info, folder):
    """An entry's share of its dataset's page."""
    check = draw_check(entry, fit, info, folder / f"{entry.name}.png")
    call = f'fit = pg.get_model("{entry.name}").fit(seed=1)\nprint(fit)\npg.plots.{check}(fit)'
    source = source_of(entry)
    parts = [
        f"({entry.name})=\n## {entry.title}",
        f"`{entry.name}`{f' ({source})' * bool(source)}. {entry.teaches}",
    ]
    if entry.trouble:
        parts.append(
            f"```{{admonition}} This fit is meant to fail\n:class: warning\n"
            f"{TROUBLES[entry.trouble]} It is kept as the book has it, and `fit` warns.\n```"
        )
    if isinstance(entry.model, pg.GLM):
        parts.append(f"$$\n{entry.model.latex()}\n$$")
    # A model without a formula has only its code to define it.
    is_open = " open" * isinstance(entry.model, pg.PyMCModel)
    return [
        *parts,
        f"<details{is_open}><summary>The model as plain PyMC</summary>",
        f"```python\n{code_of(entry.model)}```",
        "</details>",
        f"```python\n{call}\n```",
        f'```{{raw}} html\n<div class="cell_output">{fit._repr_html_()}</div>\n```',
        f"![The plot {check} of {entry.name}.]({entry.name}.png)",
    ]


def write_page(name, folder):
    """Write a dataset's page and its pictures."""
    info, own = pg.dataset_info(name), entries_of(name)
    availability = "bundled with the package" if info.bundled else "downloaded on first use"
    parts = [
        f"# {info.title}",
        f'{info.description} `pg.load_dataset("{name}")` is {availability}.',
        "\n".join(
            f"- **{key.title()}.** {getattr(info, key)}" for key in ("source", "credit", "terms")
        ),
        table(
            ["column", "meaning"],
            [[f"`{column}`", x.replace("*", r"\*")] for column, x in info.columns.items()],
        ),
    ]
    if len(own) > 1:
        rows = [
            [f"{{ref}}`{x.name} <{x.name}>`", ", ".join(x.labels), f"`{x.family}`", x.title]
            for x in own
        ]
        parts.append(table(["entry", "label", "family", "model"], rows))
    fits = {entry.name: entry_fit(entry.name) for entry in own}
    for entry in own:
        parts += section(entry, fits[entry.name], info, folder)
    if own:
        draw_cover(fits[cover_of(name).name], info, folder / f"{name}.png")
    write(folder / f"{name}.md", parts)


def entries_of(name):
    return [entry for entry in entries() if entry.dataset == name]


def cover_of(name):
    """The entry whose picture stands for a dataset."""
    return find_entry(COVERS[name]["entry"]) if name in COVERS else entries_of(name)[0]


def card(name):
    title, count = pg.dataset_info(name).title, len(entries_of(name))
    return f"[![]({name}.png) **{title}** {count} model{'s' * (count > 1)}]({name}.md)"


def front_page(names):
    """Each dataset stands under the topic of the model in its picture, in the books' order."""
    section_of = {topic: title for title, topics in SECTIONS.items() for topic in topics}
    members = {title: [] for title in SECTIONS}
    unused = [name for name in names if not entries_of(name)]
    covers = [cover_of(name) for name in names if name not in unused]
    for entry in sorted(covers, key=lambda x: (x.book or "~", x.chapter or 0)):
        topic = (*entry.topics, "other models")[0]
        members.setdefault(section_of.get(topic, topic.capitalize()), []).append(entry.dataset)
    parts = [INTRODUCTION]
    for title, own in members.items():
        if own:
            parts += [f"## {title}", "```{container} cards", *map(card, own), "```"]
    if unused:
        links = (f"- [{pg.dataset_info(name).title}]({name}.md)" for name in unused)
        parts += ["## Data for exercises", "\n".join(links)]
    in_order = "\n".join(name for own in (*members.values(), unused) for name in own)
    return [*parts, f"```{{toctree}}\n:hidden:\n\n{in_order}\n```"]


def write(path, parts):
    """Sphinx reads a page again only if its file is newer."""
    text = "\n\n".join(parts) + "\n"
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")


def write_gallery(app):
    folder = Path(app.srcdir) / "gallery"
    folder.mkdir(exist_ok=True)
    names = list(pg.list_datasets().index)
    for path in folder.glob("*.md"):
        if path.stem not in ("index", *names):
            path.unlink()
    longest_first = sorted(names, key=lambda name: -len(entries_of(name)))
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        pages = {name: pool.submit(write_page, name, folder) for name in longest_first}
    if failed := {name: error for name, page in pages.items() if (error := page.exception())}:
        raise ExceptionGroup(f"No gallery page for {', '.join(failed)}", list(failed.values()))
    write(folder / "index.md", front_page(names))


def setup(app):
    app.connect("builder-inited", write_gallery)
    return {"parallel_read_safe": True}
