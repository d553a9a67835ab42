"""One offline HTML file from a template, its styles and its scripts."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from string import Template

ASSETS = files(__package__) / "assets"


def assemble(template: Traversable, style: Traversable, scripts: Sequence[Traversable], **html: str) -> str:
    """Fill in `$style`, `$script`, the `$script_hash` that lets only this script run, and further HTML."""
    page, styles, *parts = (file.read_text(encoding="utf-8") for file in (template, style, *scripts))
    script = '"use strict";\n' + "\n".join(parts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return Template(page).substitute(style=styles, script=script, script_hash=digest, **html)
