"""Sphinx configuration: the Markdown manual, and API pages from numpydoc docstrings."""

import re

import mpesr

project = "mpesr"
release = mpesr.__version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "myst_parser", "numpydoc"]
exclude_patterns = ["_build"]
html_show_copyright = False
html_theme_options = {"page_width": "1200px", "sidebar_width": "260px"}
default_role = "code"
myst_heading_anchors = 3

# Estimators inherit most methods from private base classes, so inherited members are included,
# except those of the classes listed here.
autodoc_default_options = {
    "members": True,
    "inherited-members": (
        "BaseEstimator, _MetadataRequester, _SetOutputMixin, BaseException, float, tuple"
    ),
}
# The docstrings state the types.
autodoc_typehints = "none"
# autodoc already lists the methods; numpydoc's own table would repeat them.
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
toc_object_entries_show_parents = "hide"


def skip_metadata_request(app, object_type, name, member, skip, options):
    """Omit the `set_*_request` methods that scikit-learn generates on every estimator."""
    return True if name.startswith("set_") and name.endswith("_request") else None


def escape_shape_attributes(app, object_type, name, member, options, lines):
    """Escape `n_bands_` in `shape (n_rows, n_bands_)`, which reStructuredText reads as a link."""
    for index, line in enumerate(lines):
        description, separator, shape = line.partition("shape (")
        lines[index] = description + separator + re.sub(r"(?<=\w)_\b(?!`)", r"\\_", shape)


def setup(app):
    # The default priority is 500, so this runs after numpydoc has formatted the sections.
    app.connect("autodoc-process-docstring", escape_shape_attributes, priority=600)
    app.connect("autodoc-skip-member", skip_metadata_request)
