"""Write the tables of books.md from the registry: one for each chapter of each book."""

import re
from pathlib import Path

from pymc_glms.models import LEFT_OUT

from pymc_glms.api.registry import BOOKS, SECOND_EDITION, entries


def numbers(labels):
    return [x.removeprefix(SECOND_EDITION) for x in labels if x.startswith(SECOND_EDITION)]


def in_order(row):
    """Numbered models first, with m5.10 after m5.9."""
    found = re.match(r"m(\d+)\.(\d+)", row[0])
    return (0, int(found[1]), int(found[2]), row[0]) if found else (1, 0, 0, "")


def row_of(entry):
    formulas = "<br>".join(f"`{x}`" for x in getattr(entry.model, "formulas", []))
    return [
        ", ".join(numbers(entry.labels)),
        f"{{ref}}`{entry.name} <{entry.name}>`",
        entry.title + (f" (warns of {entry.trouble})" if entry.trouble else ""),
        f"`{entry.family}`: {formulas}" if formulas else "written in PyMC",
    ]


def chapter_table(book, chapter):
    rows = [row_of(x) for x in entries() if x.book == book and chapter in x.chapters]
    if book == "rethinking":
        for number, reason in zip(numbers(LEFT_OUT), LEFT_OUT.values(), strict=True):
            if number.startswith(f"m{chapter}."):
                rows.append([number, "none", reason, ""])
    first = 0 if any(row[0] for row in rows) else 1
    lines = [["number", "entry", "what it is", "model"], ["---"] * 4, *sorted(rows, key=in_order)]
    return "\n".join(
        "| " + " | ".join(x.replace("|", r"\|") for x in line[first:]) + " |" for line in lines
    )


def book_tables(book):
    chapters = sorted({number for x in entries() if x.book == book for number in x.chapters})
    return "\n".join(f"### Chapter {n}\n\n{chapter_table(book, n)}\n" for n in chapters)


def write_tables(app):
    folder = Path(app.srcdir) / "generated"
    folder.mkdir(exist_ok=True)
    for book in BOOKS:
        path, text = folder / f"{book}.txt", book_tables(book)
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


def setup(app):
    app.connect("builder-inited", write_tables)
    return {"parallel_read_safe": True}
