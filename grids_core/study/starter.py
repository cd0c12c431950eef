"""What `grids init` writes. The config's comments and defaults come from its schema."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from grids_core.config import Config, Section
from grids_core.files import write_text
from grids_core.places import WORKFLOW


def write_starter(folder: Path, corpus: Path | None = None) -> Iterator[str]:
    """Say what was written. A file that is there already stays as it is."""
    files = {
        "study.yaml": commented_config(corpus.absolute()) if corpus else commented_config()
    } | {
        name: (WORKFLOW / name).read_text(encoding="utf-8")
        for name in ("slurm/config.yaml", "slurm/site.yaml")
    }
    for name, text in files.items():
        if (folder / name).exists():
            yield f"Kept {folder / name}"
        else:
            write_text(folder / name, text)
            yield f"Wrote {folder / name}"
    first = "" if corpus else "Set corpus.path in study.yaml. "
    yield f"{first}To run it there: grids run --cores all --configfile study.yaml"


def commented_config(corpus: Path = Path("LibriSpeech/test-clean")) -> str:
    defaults = Config.model_validate({"corpus": {"path": corpus}})
    header = "# A GRIDS study. Only corpus.path is required; every other value is its default."
    return "\n".join([header, *_lines(defaults)]) + "\n"


def _lines(section: Section) -> Iterator[str]:
    plain = section.model_dump(mode="json")
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(section, Config):
            yield ""
        yield from (f"# {line}" for line in textwrap.wrap(field.description or "", 94))
        if isinstance(value, Section):
            yield f"{name}:"
            yield from (f"  {line}" for line in _lines(value))
        elif isinstance(value, list) and value and isinstance(value[0], Section):
            yield f"{name}:"
            yield "  -"
            yield from (f"    {line}" for line in _lines(value[0]))
        else:
            yield f"{name}: {_flow(plain[name])}"


def _flow(value: Any) -> str:
    return yaml.safe_dump(
        [value], default_flow_style=True, width=10_000, allow_unicode=True
    ).strip()[1:-1]
