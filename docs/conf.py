"""The manual as a site: `sphinx-build docs site`."""

import neurosim

_ROUTING = [f"set_{each}_request" for each in ("fit", "partial_fit", "predict", "score", "transform")]  # scikit-learn's

project, release = "neurosim", neurosim.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright, html_copy_source = "furo", "neurosim", False, False
myst_heading_anchors = 3
default_role = "literal"  # docstrings mark code as Markdown does
autodoc_default_options = {"members": True, "undoc-members": True, "exclude-members": ",".join(_ROUTING)}
autodoc_member_order, autodoc_typehints, autodoc_preserve_defaults = "bysource", "none", True
toc_object_entries_show_parents = "hide"
autodoc_inherit_docstrings = False  # those of Gymnasium and scikit-learn belong in their own manuals
