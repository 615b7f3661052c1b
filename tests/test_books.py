"""The catalogue covers both books, and the page that says so is made from it."""

import re
import runpy

import numpy as np
import pytest
from helpers import ENTRIES, ROOT
from pymc_glms.models import LEFT_OUT
from scipy import stats

import pymc_glms as pg
from pymc_glms.api.registry import BOOKS, entries, find_entry

PAGE = (ROOT / "docs" / "books.md").read_text(encoding="utf-8")
book_tables = runpy.run_path(ROOT / "docs" / "_extensions" / "books.py")["book_tables"]

# The last number of each chapter in the book's code, which skips two.
LAST = {4: 7, 5: 10, 6: 12, 7: 6, 8: 5, 9: 5, 11: 14, 12: 7, 13: 7, 14: 11, 15: 9, 16: 5}
NUMBERED = {
    f"2e:m{chapter}.{n}": chapter for chapter, last in LAST.items() for n in range(1, last + 1)
}
del NUMBERED["2e:m4.4"], NUMBERED["2e:m16.3"]


def test_every_numbered_model_is_in_its_chapter_or_has_a_reason():
    assert set(LEFT_OUT) & set(NUMBERED) == {"2e:m13.7"}
    for label, chapter in NUMBERED.items():
        if label in LEFT_OUT:
            with pytest.raises(KeyError, match=LEFT_OUT[label][:30]):
                pg.get_model(label)
        else:
            assert find_entry(label).book == "rethinking", label
            assert chapter in find_entry(label).chapters, label


def test_every_chapter_that_fits_real_data_has_an_entry():
    assert not [n for n in range(6, 23) if pg.list_models(book="ros", chapter=n).empty]


def test_every_entry_has_a_place_and_every_dataset_an_entry():
    assert not [x.name for x in entries() if not (x.book in BOOKS and x.chapters and x.topics)]
    assert {x.dataset for x in entries()} == set(pg.list_datasets().index)


def test_the_tables_have_every_entry_and_every_number_in_order():
    rethinking, ros = map(book_tables, BOOKS)
    assert set(re.findall(r"\{ref\}`(\S+) <", rethinking + ros)) == set(ENTRIES)
    cells = re.findall(r"^\| (m.*?) \|", rethinking, re.MULTILINE)
    assert {f"2e:{x}" for cell in cells for x in cell.split(", ")} >= set(NUMBERED)
    assert cells.index("m5.10") == cells.index("m5.9") + 1
    # A bar in a formula must not end its cell.
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in rethinking.splitlines()} == {0, 5}


def test_the_entries_in_the_prose_exist():
    assert set(re.findall(r"`([a-z]+\.[a-z_]+)[` ]", PAGE)) <= set(ENTRIES)


def test_the_robit_is_students_t_with_an_sd_of_one():
    curve, z = re.search(r'"y ~ (0\.5 .*)"', PAGE)[1], np.linspace(-4, 4, 9)
    right = stats.t(4, scale=1 / stats.t(4).std()).cdf(z)
    np.testing.assert_allclose(eval(curve.replace("^", "**"), {"z": z}), right)
