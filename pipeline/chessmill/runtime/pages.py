"""Showing users' text safely, on a terminal or in an HTML page."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


def as_text(value: Any) -> str:
    r"""Write a value on one line, with control characters escaped so that they cannot affect a terminal.

    >>> print(as_text("two\nlines"))
    two\nlines
    """
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def page_templates(package: str) -> "Environment":
    """Return the Jinja templates in a package's `templates` folder. They escape every value as HTML."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"text": as_text, "count": "{:,}".format}
    return templates
