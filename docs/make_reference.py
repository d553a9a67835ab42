"""A Sphinx extension that writes the reference from the docstrings and the commands' help, into generated/.

It also adds the site's navigation, so that the committed pages stay plain Markdown.
"""

import inspect
import io
import os
import re
import textwrap
from contextlib import redirect_stdout, suppress
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

import itk_retina
from itk_retina import methods
from itk_retina.cli import COMMANDS, main

# A public name goes to the page that lists the longest start of its module's name.
TOPICS = {
    "Pairs": ["", "io.source"],
    "Images": ["images", "io"],
    "Eyes": ["eye"],
    "Lesions": ["eye.lesions"],
    "OCT": ["eye.oct"],
    "Disc and fovea": ["anatomy"],
    "Sizes and grids": ["anatomy.scale", "eye.sizes", "eye.grids", "images.optics", "images.eye_model"],
    "Cohorts": ["batch", "eye.sorting"],
    "Toolkits": ["interop", "variates"],
    "Evaluation and studies": ["evaluation", "studies"],
}
# These open their pages, and the rest follow by the alphabet.
LEADING = ["register", "Result", "Image", "Eye", "MeasuredLesions", "OctScan", "MeasuredDisc", "Outcome"]
# Modules that users never import, but whose docstrings hold rules that they need.
NOTES = {
    "Pairs": {"report": "The review page"},
    "Eyes": {"eye.report": "The page of an eye", "eye.series": "Series"},
    "Cohorts": {"batch": "Running a batch again"},
    "Evaluation and studies": {"evaluation.baselines": "Baselines"},
}
MODULES = ["methods", "metrics", "features", "transforms", "simulate"]

GUIDES = [
    *("two-images", "doubtful-results", "visits", "montage", "video", "oct", "measuring", "cohort"),
    *("training", "itk", "elastix-slicer", "comparing"),
]
LOOK_UP = ["how-it-works", "formats", "reference", "benchmarks", "generated/changelog", "architecture"]
REFERENCE = ["commands", *(topic.lower().replace(" ", "-") for topic in TOPICS), *MODULES]
NAVIGATION = {
    "index": {"Guides": [f"guides/{name}" for name in GUIDES], "Look up": LOOK_UP},
    "reference": {"": [f"generated/{name}" for name in REFERENCE]},
}

PUBLIC = {name: getattr(itk_retina, name) for name in itk_retina.__all__}
DOCUMENTED = {name: each for name, each in PUBLIC.items() if inspect.isclass(each) or inspect.isroutine(each)}


def heading(title: str, mark: str = "-") -> str:
    return f"{title}\n{mark * len(title)}\n"


def entry(name: str, public: object) -> str:
    if inspect.isclass(public):
        return f".. autoclass:: {name}\n   :members:\n"
    return f".. autofunction:: {name}\n"


def topic_of(public: object) -> str:
    module = public.__module__.removeprefix("itk_retina.")
    starts = [(len(start), topic) for topic in TOPICS for start in TOPICS[topic] if module.startswith(start)]
    return max(starts)[1]


def topic_page(topic: str) -> list[str]:
    names = [name for name, each in DOCUMENTED.items() if topic_of(each) == topic]
    names.sort(key=lambda name: name not in LEADING)
    page = [heading(topic, "="), ".. currentmodule:: itk_retina\n"]
    for title, is_kind in (("Functions", inspect.isroutine), ("Classes", inspect.isclass)):
        page += [heading(title), *(entry(name, PUBLIC[name]) for name in names if is_kind(PUBLIC[name]))]
    for module, title in NOTES.get(topic, {}).items():
        page += [heading(title), f".. automodule:: itk_retina.{module}\n   :no-index:\n"]
    return page


def module_page(name: str) -> list[str]:
    page = [heading(f"itk_retina.{name}", "="), f".. automodule:: itk_retina.{name}\n   :members:\n"]
    if name == "transforms":
        page[-1] += "   :exclude-members: Transform\n"  # It is among the package's own names.
    if name == "methods":
        for each in methods.METHODS.values():
            page += [f".. currentmodule:: {each.__module__}\n", entry(each.__name__, each)]
    return page


def commands_page() -> list[str]:
    page = [heading("Commands", "=")]
    for words in ([], *([name] for name in COMMANDS), ["grade", "train"], ["grade", "apply"]):
        with (
            patch.dict(os.environ, COLUMNS="110"),
            redirect_stdout(io.StringIO()) as text,
            suppress(SystemExit),
        ):
            main([*words, "--help"])
        title = " ".join(["itk-retina", *words])
        page += [
            f".. _{title}:\n",
            heading(title),
            ".. code-block:: text\n",
            textwrap.indent(text.getvalue(), "   "),
        ]
    return page


def write_pages(app: Sphinx) -> None:
    pages = [commands_page(), *map(topic_page, TOPICS), *map(module_page, MODULES)]
    folder = Path(app.srcdir, "generated")
    folder.mkdir(exist_ok=True)
    for name, parts in zip(REFERENCE, pages, strict=True):
        (folder / f"{name}.rst").write_text("\n".join(parts), encoding="utf-8")
    changelog = (folder.parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")
    (folder / "changelog.md").write_text(changelog.replace("](docs/", "](../"), encoding="utf-8")


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    for caption, entries in NAVIGATION.get(page, {}).items():
        options = [":hidden:", f":caption: {caption}"] if caption else [":maxdepth: 1"]
        source[0] += "\n".join(["\n```{toctree}", *options, "", *entries, "```\n"])


def link_names(app: Sphinx, tree: nodes.document) -> None:
    """Make a public name or a command in backticks a link to its entry."""
    for literal in list(tree.findall(nodes.literal)):
        text = literal.astext()
        if isinstance(literal.parent, pending_xref | nodes.reference | nodes.title):
            continue
        if text.split(".")[0] in DOCUMENTED:
            target = {"refdomain": "py", "reftype": "obj", "reftarget": f"itk_retina.{text}"}
        elif command := re.fullmatch(rf"itk-retina ({'|'.join(COMMANDS)})", text):
            target = {"refdomain": "std", "reftype": "ref", "reftarget": command[0], "refexplicit": True}
        else:
            continue
        literal.replace_self(pending_xref("", literal.deepcopy(), refdoc=app.env.docname, **target))


def skip_fields(
    app: Sphinx, kind: str, name: str, member: object, skip: bool, options: object
) -> bool | None:
    """A class's own docstring describes its fields."""
    is_code = inspect.isroutine(member) or isinstance(member, type | property | cached_property)
    return None if is_code else True


def keep_colons(app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]) -> None:
    """Napoleon takes what stands before a colon for a property's type, unless the colon ends the line."""
    if kind == "property" and lines:
        lines[:1] = lines[0].replace(": ", ":\n", 1).splitlines()


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-skip-member", skip_fields)
    app.connect("autodoc-process-docstring", keep_colons, priority=400)
    app.connect("source-read", add_navigation)
    app.connect("doctree-read", link_names)
    return {"parallel_read_safe": True}
