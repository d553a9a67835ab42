"""Offline HTML from Jinja templates, which escape every value."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2

NOTICE = "Research software, not a medical device."


def render(
    template: str, style: str | Sequence[str] = (), scripts: Sequence[str] = (), **values: object
) -> str:
    """Fill in a template with `style`, `script`, the `script_hash` that lets only that run, and more values.

    Files are named by their paths within the package.
    """
    script = '"use strict";\n' + "\n".join(map(_text, scripts))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    styles = "\n".join(map(_text, [style] if isinstance(style, str) else style))
    own = {"style": styles, "script": script, "script_hash": digest, "notice": NOTICE}
    return _environment().get_template(template).render(own | values)


def compile_templates() -> None:
    """Those of a pair's page, ahead of `render`."""
    for each in files("itk_retina").joinpath("report/assets").iterdir():
        if each.name.endswith(".html"):
            _environment().get_template(f"report/assets/{each.name}")


def _text(name: str) -> str:
    return files("itk_retina").joinpath(name).read_text(encoding="utf-8")


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    loader = jinja2.FunctionLoader(_text)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
