"""A Sphinx extension that writes the reference from the docstrings and the commands' help, into generated/.

It also adds the site's navigation, so that the committed pages stay plain Markdown.
"""

import inspect
import io
import os
import re
import textwrap
from contextlib import redirect_stdout, suppress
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
# Modules that users never import, but whose docstrings hold rules that they need.
NOTES = {
    "Pairs": {"report": "The review page", "stages.marks": "Marks"},
    "Images": {"io.images.dicom": "DICOM", "io.images.heidelberg": "Heidelberg"},
    "Eyes": {"eye.report": "The page of an eye", "eye.series": "Series"},
    "Cohorts": {"batch": "Running a batch again", "batch.grades": "Grades"},
    "Evaluation and studies": {"evaluation.baselines": "Baselines"},
}
MODULES = ["methods", "metrics", "features", "transforms", "simulate"]

GUIDES = "two-images doubtful-results visits montage video oct measuring cohort training itk elastix-slicer comparing"
NAVIGATION = {
    "index": {
        "Guides": [f"guides/{name}" for name in GUIDES.split()],
        "Look up": [
            "how-it-works",
            "formats",
            "reference",
            "benchmarks",
            "generated/changelog",
            "architecture",
        ],
    },
    "reference": {
        "": [f"generated/{name.lower().replace(' ', '-')}" for name in ("commands", *TOPICS, *MODULES)]
    },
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
    page = [heading(topic, "="), ".. currentmodule:: itk_retina\n"]
    for title, is_kind in (("Functions", inspect.isroutine), ("Classes", inspect.isclass)):
        page += [heading(title), *(entry(name, PUBLIC[name]) for name in names if is_kind(PUBLIC[name]))]
    for module, title in NOTES.get(topic, {}).items():
        page += [heading(title), f".. automodule:: itk_retina.{module}\n   :no-index:\n"]
    return page


def module_page(name: str) -> list[str]:
    page = [heading(f"itk_retina.{name}", "="), f".. automodule:: itk_retina.{name}\n   :members:\n"]
    if name == "methods":
        page += [entry(each.__name__, each) for each in methods.METHODS.values()]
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
    pages = {"commands": commands_page()}
    pages |= {topic.lower().replace(" ", "-"): topic_page(topic) for topic in TOPICS}
    pages |= {name: module_page(name) for name in MODULES}
    folder = Path(app.srcdir, "generated")
    folder.mkdir(exist_ok=True)
    for name, parts in pages.items():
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


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", write_pages)
    app.connect("source-read", add_navigation)
    app.connect("doctree-read", link_names)
    return {"parallel_read_safe": True}
