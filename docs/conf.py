"""Sphinx's settings. The site needs no network, neither to be built nor to be read."""

import sys
from pathlib import Path

import itk_retina

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "itk-retina"
release = itk_retina.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "make_reference"]

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["wide.css"]
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3
# Only dashes: a status in curly quotes could not be pasted into code.
smartquotes_action = "D"
default_role = "literal"

add_module_names = False
autodoc_default_options = {"undoc-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
toc_object_entries_show_parents = "hide"
# The docstrings describe several names in one entry, which only a plain list can show.
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]
