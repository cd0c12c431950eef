"""Fetch each checkpoint once, on the submit host. Jobs read the copy, and need no network."""

from grids_core.encoders.pretrained import read_pretrained
from grids_core.study.study import Study


def fetch(study: Study) -> None:
    for sources in study.plan.sources.values():
        for source in sources:
            if study.checkpoint(source).exists():
                continue
            print(f"Fetching {source.name}", flush=True)
            read_pretrained(source.name, source.revision).save(study.checkpoint(source))
