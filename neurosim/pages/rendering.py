"""The templates, which escape all text."""

import functools
from typing import Any

import jinja2

from neurosim.pages.mathematics import lines_of
from neurosim.pages.text import spoken, table_of


def rendered(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neurosim.pages", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"spoken": spoken, "lines_of": lines_of, "table_of": table_of, "count": "{:,}".format}
    return environment
