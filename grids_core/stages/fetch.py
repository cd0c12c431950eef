"""Fetch each checkpoint once, on the submit host. Jobs read the copy, and need no network."""

from grids_core.encoders.pretrained import read_pretrained
from grids_core.errors import GridsError
from grids_core.study.study import Study


def fetch(study: Study) -> None:
    for model, sources in study.plan.sources.items():
        for source in sources:
            if study.checkpoint(source).exists():
                continue
            print(f"Fetching {source.name}", flush=True)
            checkpoint = read_pretrained(source.name, source.revision)
            if source is sources[0] and checkpoint.vocabulary is None:
                raise GridsError(
                    f"the checkpoint of the model {model}, {source.name}, has no CTC head; "
                    "name it as `encoder`, beside a `checkpoint` that has one"
                )
            checkpoint.save(study.checkpoint(source))
