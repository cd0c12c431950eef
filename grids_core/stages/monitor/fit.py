"""Fit one model's monitor on all of its examples."""

import json

from grids_core.encoders.checkpoint import Checkpoint
from grids_core.files import write_text
from grids_core.monitor.examples import Examples
from grids_core.monitor.harm import Harm
from grids_core.monitor.judge import Judge, fit_evidence, training_rows
from grids_core.monitor.stored import Fitted, fingerprint
from grids_core.stages import storage
from grids_core.study.monitoring import Monitoring
from grids_core.study.study import Study


def monitor(study: Study, model: str) -> None:
    monitoring, copy = Monitoring(study, model), study.checkpoints(model)[0]
    examples, checkpoint = Examples.load(monitoring.examples()), Checkpoint.load(copy)
    is_attack = examples["is_attack"]
    learnt_from = {
        "utterances": len(set(examples["source"])),
        "speakers": len(set(examples["group"])),
        "attacks": sorted(set(examples["family"][is_attack])),
        "benign": sorted(set(examples["family"][~is_attack])),
    }
    named = {
        "name": checkpoint.name,
        "revision": checkpoint.revision,
        "fingerprint": fingerprint(checkpoint),
        "copy": copy.name,
    }
    judge, rows = Judge.fit(examples, study.config.monitor.false_alarms), training_rows(examples)
    for outdated in monitoring.work.glob("monitor-*.json"):
        outdated.unlink()
    Fitted(judge, Harm.fit(rows), fit_evidence(rows), named, learnt_from).save(
        monitoring.monitor().parent
    )
    write_text(monitoring.record(), json.dumps(storage.provenance(study, **learnt_from), indent=1))
