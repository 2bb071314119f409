"""Rendering a report as one self-contained HTML page, with the layout, styles and scripts that reports share."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from chessmill.runtime.pages import page_templates

_SHARED_FILES = ("shared.css", "sort.js", "stack.js")


def render_page(templates: jinja2.Environment, name: str, files: Sequence[str], values: Mapping[str, Any]) -> str:
    """Render a template that extends `layout.html.jinja`.

    The page's content security policy lets only its own scripts run, and lets nothing load from the network.

    Args:
        templates: The report's own templates, from `page_templates`.
        name: The template to render.
        files: The style sheets and JavaScript modules among those templates that the page includes.
        values: The template's variables.
    """
    loader = jinja2.ChoiceLoader([one.loader for one in (templates, page_templates(__package__)) if one.loader])
    sources = {file: loader.get_source(templates, file)[0] for file in (*_SHARED_FILES, *files)}
    scripts = [source for file, source in sources.items() if file.endswith(".js")]
    template = templates.overlay(loader=loader).get_template(name)
    return template.render(
        values,
        styles=[source for file, source in sources.items() if file.endswith(".css")],
        scripts={base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(): script for script in scripts},
    )
