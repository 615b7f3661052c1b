"""The fits that the tests and the gallery share are made once, and are never stale."""

import entry_fits
import pytest

import pymc_glms as pg


@pytest.mark.parametrize("file", ["pymc_glms/a/b.py", "models/a.py", "datasets/a.csv"])
def test_any_change_of_source_or_data_gives_another_folder(tmp_path, file):
    (path := tmp_path / file).parent.mkdir(parents=True)
    path.write_text("1")
    before = entry_fits.fingerprint(tmp_path)
    assert entry_fits.fingerprint(tmp_path) == before
    path.write_text("2")
    assert entry_fits.fingerprint(tmp_path) != before


def test_an_entry_is_fitted_once_and_keeps_its_verdict(tmp_path, monkeypatch):
    monkeypatch.setattr(entry_fits, "_folder", lambda: tmp_path)
    first = entry_fits.entry_fit("howell.narrow_prior")
    monkeypatch.setattr(pg.GLM, "fit", lambda *_, **__: pytest.fail("fitted again"))
    second = entry_fits.entry_fit("2e:m4.2")
    assert second.draws().equals(first.draws())
    assert not second.diagnostics().ok


def test_what_a_process_has_imported_does_not_change_the_folder(tmp_path, monkeypatch):
    """Two workers that named different folders would each delete the other's as stale."""
    before = entry_fits.fingerprint(tmp_path)
    bundled = tmp_path / "bundled-1.0.dist-info"
    bundled.mkdir()
    (bundled / "METADATA").write_text("Name: bundled\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert entry_fits.fingerprint(tmp_path) == before
