"""Filling in the templates of this folder. Every value is escaped."""

from pathlib import Path

import jinja2

from grids_core.files import write_text


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("grids_core.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    write_text(path, environment.get_template(template).render(**values))
