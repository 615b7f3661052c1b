"""Write the gallery from the registry: one notebook page for each dataset."""

from pathlib import Path

import pymc_glms as pg
from pymc_glms.registry import entries

FRONT_MATTER = "---\nfile_format: mystnb\nkernelspec:\n  name: python3\n---"


def cell(code, *tags):
    return "```{code-cell}\n" + f":tags: [{', '.join(tags)}]\n" * bool(tags) + f"{code}\n```"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(str(x).replace("|", "\\|") for x in line) + " |" for line in lines
    )


def check_for(model):
    support = pg.families.get(model.family).support
    if support.labels:
        return "ppc_bars"
    if len(model.data) <= 40:
        return "ppc_intervals"
    return "ppc_rootogram" if support.discrete else "ppc_density"


def section(entry):
    label = f", or `{entry.label}` in the book" if entry.label else ""
    return [
        f"({entry.name})=\n## {entry.title}",
        f"`{entry.name}`{label}. {entry.teaches}",
        f"$$\n{entry.model.latex()}\n$$",
        f"```python\n{entry.model.code()}```",
        cell(f'fit = pg.get_model("{entry.name}").fit(seed=1)\nfit'),
        cell(f"pg.plots.{check_for(entry.model)}(fit)"),
    ]


def page(info, own):
    availability = "bundled with the package" if info.bundled else "downloaded on first use"
    parts = [
        FRONT_MATTER,
        f"# {info.title}",
        f'{info.description} `pg.load_dataset("{info.name}")` is {availability}.',
        "\n".join(
            f"- **{key.title()}.** {getattr(info, key)}" for key in ("source", "credit", "terms")
        ),
        table(
            ["column", "meaning"],
            [[f"`{name}`", x.replace("*", r"\*")] for name, x in info.columns.items()],
        ),
        cell("import pymc_glms as pg"),
    ]
    return "\n\n".join(parts + [part for entry in own for part in section(entry)]) + "\n"


def write_gallery(app):
    datasets, pages = pg.list_datasets().index, {}
    for name in datasets:
        pages[name] = page(pg.dataset_info(name), [x for x in entries() if x.dataset == name])
    rows = [
        [f"{{ref}}`{x.name} <{x.name}>`", x.label or "", f"`{x.model.family}`", x.title]
        for x in entries()
    ]
    pages["index"] = "\n\n".join(
        [
            "# Gallery",
            "A dataset's page has its columns, and each model's notation, code, summary and check.",
            table(["entry", "label", "family", "model"], rows),
            "```{toctree}\n:hidden:\n\n" + "\n".join(datasets) + "\n```\n",
        ]
    )
    folder = Path(app.srcdir) / "gallery"
    folder.mkdir(exist_ok=True)
    for name, text in pages.items():
        path = folder / f"{name}.md"
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


def setup(app):
    app.connect("builder-inited", write_gallery)
    return {"parallel_read_safe": True}
