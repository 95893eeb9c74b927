"""Sphinx's settings for the manual. `make docs` builds it."""

from pathlib import Path

project = "Gradfold"
html_title = project
html_theme = "furo"
html_show_copyright = False

extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "code"

autodoc_default_options = {"members": True}
autodoc_member_order = "alphabetical"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_attr_annotations = False

breathe_projects = {"gradfold": str(Path(__file__).parents[1] / "build" / "doxygen" / "xml")}
breathe_default_project = "gradfold"
breathe_domain_by_file_pattern = {"*c_api.h": "c"}
