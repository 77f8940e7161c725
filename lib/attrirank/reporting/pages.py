"""Fills the templates. A page is one file that needs no network, and runs no script but its own."""

import base64
import hashlib
from datetime import date
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from attrirank.evaluation.analyses import RELIED_ON

templates = Environment(
    loader=PackageLoader("attrirank.reporting"), autoescape=select_autoescape(), undefined=StrictUndefined
)
templates.globals["RELIED_ON"] = RELIED_ON
templates.filters["thousands"] = "{:,}".format


def page(name: str, **facts: Any) -> str:
    """The template `name`.html, whose explorer is driven by `name`.js."""
    script = "".join(templates.get_template(f"{part}.js").render() + "\n" for part in ("explorer", "passages", name))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    today = date.today()
    return templates.get_template(f"{name}.html").render(
        facts, script=script, script_hash=script_hash, today=f"{today.day} {today:%B %Y}"
    )
