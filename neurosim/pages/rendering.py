"""The templates, which escape all text and keep the user's folders out of it."""

import functools
import re
from typing import Any

import jinja2

from neurosim.pages.mathematics import lines_of
from neurosim.pages.text import spoken, table_of

# From the root to the last separator. A folder's name may hold spaces, but no punctuation that ends a phrase.
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=])(?:[A-Za-z]:|~\w+)?[/\\]++(?!\s)(?:(?:(?!\s/)[^/\\,;"\n])++[/\\]++)+""")


def rendered(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def _without_folders(value: Any) -> Any:
    """Pages get passed on, and an absolute path tells the name of its user. Markup has been through here already."""
    return _FOLDERS.sub("…/", value) if type(value) is str else value


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neurosim.pages", ""),
        autoescape=True,
        finalize=_without_folders,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"spoken": spoken, "lines_of": lines_of, "table_of": table_of, "count": "{:,}".format}
    return environment
