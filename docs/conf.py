"""The manual as a site: `sphinx-build docs site`."""

import neurosim

project, release = "neurosim", neurosim.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright, html_copy_source = "furo", "neurosim", False, False
myst_heading_anchors = 3
default_role = "literal"  # docstrings mark code as Markdown does
autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order, autodoc_typehints, autodoc_preserve_defaults = "bysource", "none", True
toc_object_entries_show_parents = "hide"
autodoc_inherit_docstrings = False  # those of Gymnasium and scikit-learn belong in their own manuals


def is_noise(app, what, name, member, skip, options):
    """Fields of named tuples stand in the signature, and scikit-learn adds its own methods for routing."""
    is_field = str(member.__doc__).startswith("Alias for field")
    return True if is_field or name.endswith("_request") else None


def setup(app):
    app.connect("autodoc-skip-member", is_noise)
