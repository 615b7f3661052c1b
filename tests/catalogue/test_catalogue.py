"""The registry, the datasets and their downloads."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pooch
import pytest
from helpers import ENTRIES, run_python
from pymc_glms.models import chimpanzees, roaches

import pymc_glms as pg
from pymc_glms.api.registry import entries
from pymc_glms.catalogue.download import fetch

CONTENT = b"a,b\n1,2\n"
REQUESTS = []
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()


def test_lookup():
    assert pg.get_model("roaches.poisson") is roaches.poisson
    assert pg.get_model("m10.3") is chimpanzees.partner
    assert pg.get_model("2e:m11.1") is pg.get_model("m10.1") is chimpanzees.intercept
    with pytest.raises(KeyError, match=r"Did you mean 'roaches\.poisson'"):
        pg.get_model("roaches.poison")


def test_listing():
    table = pg.list_models()
    assert " ".join(table.columns) == "dataset family formula title label teaches book chapter"
    assert {"boxes.strategies", "kline.spatial"} <= set(pg.list_models(family="pymc").index)
    assert list(pg.list_models("careers_income").index) == ["careers.family_income"]
    assert list(pg.list_models("roaches", "negbinomial").index) == [
        "roaches.negbinomial",
        "roaches.negbinomial_shape",
    ]
    assert all(entry.title and entry.teaches.endswith(".") for entry in entries())
    with pytest.raises(pg.ModelError, match="'roaches'"):
        pg.list_models("roach")


def test_a_missing_number_leads_to_its_label_or_its_reason():
    with pytest.raises(KeyError, match=r"second edition.*use '2e:m11\.4'"):
        pg.get_model("m11.4")
    for name in ("m13.7", "2e:m13.7"):
        with pytest.raises(KeyError, match="prior with no outcome"):
            pg.get_model(name)
    with pytest.raises(KeyError, match=r"m5\.3 beside m5\.4"):
        pg.get_model("2e:m5.3_A")


def test_a_search_needs_every_word_in_any_of_four_fields(own_catalogue):
    model = roaches.poisson
    pg.register("aardvark.one", model, title="Zebra", teaches="A yak (x+).", topics=["a", "Gnu"])
    for words in ("aardvark", "zebra", "YAK", "gnu", "gnu  zebra", "(x+)"):
        assert pg.list_models(search=words).index.tolist() == ["aardvark.one"]
    assert pg.list_models(search="gnu roaches").empty
    assert "roaches.negbinomial" in pg.list_models(search="overdispersion").index


def test_a_chapter_lists_every_entry_that_serves_it():
    table = pg.list_models(book="rethinking", chapter=8)
    assert table["label"].tolist() == [f"2e:m8.{n}" for n in range(1, 6)]
    assert pg.list_models().loc["hibbs.growth", "chapter"] == 7
    assert pg.list_models(book="ros", chapter=8)["chapter"].to_dict() == {"hibbs.growth": 8}
    assert pg.list_models(book="ros", chapter=1).empty


@pytest.mark.parametrize(
    ("keywords", "remedy"),
    [
        ({"book": "Rethinking"}, "Did you mean 'rethinking'"),
        ({"chapter": "8"}, "whole number"),
        ({"search": ["a", "b"]}, "one string"),
    ],
)
def test_a_wrong_filter_is_refused(keywords, remedy):
    with pytest.raises(pg.ModelError, match=remedy):
        pg.list_models(**keywords)


def test_each_entry_is_an_attribute_of_its_module():
    for name in ENTRIES:
        module, attribute = name.split(".")
        assert getattr(getattr(pg.models, module), attribute) is pg.get_model(name)


def test_a_teacher_can_register(own_catalogue):
    model = roaches.poisson.update("y ~ senior")
    pg.register("course.one", model, label="w1")
    assert pg.get_model("w1") is model
    assert pg.list_models("course").index.tolist() == ["course.one"]
    with pytest.raises(pg.ModelError, match="already"):
        pg.register("course.two", model, label="m10.3")
    with pytest.raises(pg.ModelError, match=r"'2e:m11\.1' is already"):
        pg.register("course.two", model, label=["w2", "2e:m11.1"])
    assert pg.register("course.one", roaches.poisson, replace=True) is pg.get_model("course.one")


def test_listing_and_loading_import_nothing_heavy_and_download_nothing():
    code = """
import sys, pymc_glms as pg
from pymc_glms.models import chimpanzees, roaches
pg.list_models(), pg.list_datasets(), pg.dataset_info("earnings")
pg.load_dataset("kline"), roaches.poisson.data
print({"pymc", "pytensor", "arviz", "bambi", "matplotlib", "pooch", "numba"} & set(sys.modules))
"""
    assert run_python(code).strip() == "set()"


@pytest.mark.parametrize("name", pg.list_datasets().index)
def test_every_column_is_described(name):
    info, data = pg.dataset_info(name), pg.load_dataset(name)
    assert list(info.columns) == list(data.columns)
    assert all([info.source, info.credit, info.terms, *info.columns.values()])
    data.iloc[0, 0] = data.iloc[-1, 0]
    assert pg.load_dataset(name) is not data


def test_storable_is_three_files():
    data = pg.load_dataset("storable")
    assert data["players"].value_counts(sort=False).to_dict() == {2: 979, 3: 630, 6: 900}
    assert data["vote"].cat.ordered


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server's address. The cache is `tmp_path`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = {
                "/good/f.csv": CONTENT,
                "/wrong/f.csv": b"x" * len(CONTENT),
                "/short/f.csv": CONTENT[:3],
            }
            REQUESTS.append(self.path)
            refusals = {"/absent/f.csv": 404, "/down/f.csv": 503}
            if len(REQUESTS) == 1:
                refusals["/busy/f.csv"] = 429
            self.send_response(refusals.get(self.path, 200))
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(body.get(self.path, CONTENT))

        def log_message(self, *_):
            pass

    REQUESTS.clear()
    monkeypatch.setattr(pooch.core.time, "sleep", lambda _: None)
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path)
    monkeypatch.delenv("PYMC_GLMS_DATA", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_download_is_cached(server, tmp_path):
    assert fetch(f"{server}/good/f.csv", CHECKSUM).read_bytes() == CONTENT
    assert fetch(f"{server}/absent/f.csv", CHECKSUM) == tmp_path / "f.csv"


@pytest.mark.parametrize(
    ("path", "cause", "tries"),
    [
        ("wrong", "checksum", 3),
        ("short", "connection", 3),
        ("absent", "404", 1),
        ("down", "503", 3),
    ],
)
def test_a_broken_download_leaves_nothing(server, tmp_path, path, cause, tries):
    with pytest.raises(
        pg.DataError, match=f"f.csv.*{cause}.*{server}/{path}/f.csv and put it in {tmp_path}"
    ):
        fetch(f"{server}/{path}/f.csv", CHECKSUM)
    assert not list(tmp_path.iterdir())
    assert len(REQUESTS) == tries


def test_a_busy_server_is_asked_again(server):
    assert fetch(f"{server}/busy/f.csv", CHECKSUM).read_bytes() == CONTENT
    assert len(REQUESTS) == 2


def test_the_named_folder_comes_first_and_is_checked(server, tmp_path, monkeypatch):
    (own := tmp_path / "own").mkdir()
    monkeypatch.setenv("PYMC_GLMS_DATA", str(own))
    (own / "f.csv").write_bytes(CONTENT)
    assert fetch(f"{server}/good/f.csv", CHECKSUM) == own / "f.csv"
    (own / "f.csv").write_bytes(b"edited")
    with pytest.raises(pg.DataError, match=r"own/f\.csv has the wrong SHA-256"):
        fetch(f"{server}/good/f.csv", CHECKSUM)


def test_one_entry_is_loaded_alone_and_a_users_name_is_still_checked():
    script = """
import sys, pymc_glms as pg
model = pg.get_model("roaches.poisson")
assert "pymc_glms.models.wells" not in sys.modules
try:
    pg.register("wells.additive", model)
except pg.ModelError as error:
    print(error)
"""
    assert "already in the catalogue" in run_python(script)
