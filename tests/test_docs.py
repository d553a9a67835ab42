import dataclasses
import doctest
import inspect
import re
import runpy
import shutil
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest

import itk_retina
from itk_retina import metrics

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(page for page in DOCS.rglob("*.md") if page.parent != DOCS / "generated"),
]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Each as its file, and its anchor if it has one."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    runpy.run_path(DOCS / "make_samples.py")["write_samples"](folder)
    return folder


@pytest.fixture
def among_samples(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "samples"))


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)], ids=lambda page: page.name)
def test_the_manuals_code_runs(page, among_samples):
    names = {"__name__": "manual"}
    for block in python_blocks(page):
        exec(compile(block, page.name, "exec"), names)
    assert len(names) > 2


def test_the_guides_failed_pair_fails_until_it_has_landmarks(among_samples):
    assert itk_retina.register("fundus.jpg", "narrow.png").status == "failed"
    assert itk_retina.register("fundus.jpg", "narrow.png", landmarks="clicks.csv").status == "ok"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert not [path for path, _ in links(page) if not path.exists()]
    assert not [(path, anchor) for path, anchor in links(page) if anchor and anchor not in anchors(path)]


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {path for path, _ in links(PAGES[0])}


PUBLIC = {name: getattr(itk_retina, name) for name in itk_retina.__all__} | {
    name: getattr(metrics, name) for name in metrics.__all__
}
DOCUMENTED = {name: each for name, each in PUBLIC.items() if inspect.isclass(each) or inspect.isroutine(each)}
WITH_EXAMPLES = {
    *("register", "load", "Result", "read_image", "register_batch", "find_disc", "measure_disc", "evaluate"),
    *("measure_length", "measure_area", "canonical_variates"),
    *("etdrs", "visual_field", "find_fovea", "find_side"),
    *("align", "study_surface", "ImageToImageMetric", "Transform"),
    *(each.__name__ for each in metrics.METRICS.values()),
}


@pytest.mark.parametrize("name", sorted(WITH_EXAMPLES))
def test_the_docstrings_examples_run(name, among_samples):
    runner = doctest.DocTestRunner()
    outcomes = [runner.run(test) for test in doctest.DocTestFinder().find(PUBLIC[name], globs={})]
    assert sum(each.attempted for each in outcomes) > 1
    assert not sum(each.failed for each in outcomes)


def test_every_example_is_run():
    assert {name for name, each in DOCUMENTED.items() if ">>>" in each.__doc__} == WITH_EXAMPLES


@pytest.mark.parametrize(
    "name", [name for name, each in DOCUMENTED.items() if dataclasses.is_dataclass(each)]
)
def test_a_public_class_describes_each_of_its_fields(name):
    own = [each.name for each in fields(PUBLIC[name]) if each.init]
    assert not [each for each in own if not re.search(rf"\b{each}\b", PUBLIC[name].__doc__)]
    assert not PUBLIC[name].__doc__.startswith(f"{name}(")


def own_classes(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("itk_retina"):
        yield annotation
    for each in get_args(annotation):
        yield from own_classes(each)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_what_a_public_name_gives_is_public_too(name):
    public = PUBLIC[name]
    members = [getattr(each, "fget", each) for key, each in vars(public).items() if not key.startswith("_")]
    given = [each.__annotations__.get("return") for each in (public, *members) if inspect.isfunction(each)]
    if dataclasses.is_dataclass(public):
        given += [each.type for each in fields(public)]
    known = {*DOCUMENTED.values(), itk_retina.methods.Method}
    internal = {"FeatureStack", "Neighbourhoods", "Binning", "Node", "Reel", "Basis", "Stimuli"}
    assert {each.__name__ for one in given for each in own_classes(one) if each not in known} <= internal
