"""Which code made a result, so that new code redoes what it changes and nothing else.

versions.json gives each stage a version, and the digest that its code had when the version was
last confirmed. Code that differs from that digest counts as a version of its own. After an edit,
confirm it: `python -m grids_core.study.versions [STAGES WHOSE RESULTS CHANGE]`.
"""

import ast
import json
import sys
from functools import cache
from pathlib import Path

from grids_core.places import PACKAGE
from grids_core.seeds import digest

RECORD = Path(__file__).with_name("versions.json")

RECOGNISER_ATTACK = [f"attacks/{name}.py" for name in ("ascent", "losses", "norms", "recogniser")]
# The code that decides each stage's results. A stage also follows those whose output it reads.
SOURCES = {
    "audio": ["audio.py", "seeds.py"],
    "noise": ["noises.py", "snr.py", "stages/perturb.py"],
    "model": ["encoders/checkpoint.py", "encoders/pretrained.py"],
    "attack": [
        *RECOGNISER_ATTACK,
        "encoders/*.py",
        "recipes.py",
        "snr.py",
        "text.py",
        "stages/attack.py",
    ],
    "embed": ["encoders/*.py", "stages/embed.py"],
    "lid": ["geometry/*.py", "stages/lid.py"],
    "wer": ["text.py", "numerals.py", "wer.py", "stages/wer.py"],
    "detect": ["detection/*.py", "metrics.py", "stages/detect.py"],
    "tables": [
        "summary/*.py",
        "metrics.py",
        "stages/tables.py",
        "stages/excerpts.py",
        "report/**/*.py",
        "report/**/*.html",
    ],
    "describe": [
        "encoders/*.py",
        "monitor/features.py",
        "monitor/rivals.py",
        "monitor/windows.py",
        "stages/monitor/examples.py",
    ],
    "channels": ["monitor/channels.py"],
    "monitor": [
        "monitor/judge.py",
        "monitor/probes.py",
        "monitor/harm.py",
        "monitor/threshold.py",
        "stages/monitor/fit.py",
    ],
    "evaluate": ["monitor/evaluation.py", "stages/monitor/evaluate.py"],
    "victim": [
        f"signatures/{name}.py" for name in ("resnet", "splits", "training", "victim", "xvector")
    ]
    + ["stages/signatures/victim.py"],
    "forge": [
        "attacks/*.py",
        "signatures/algorithms.py",
        "signatures/forging.py",
        "stages/signatures/forge.py",
    ],
    "extract": ["signatures/classes.py", "stages/signatures/extract.py"],
    "whitened": ["signatures/remix.py", "signatures/whitened.py"],
    "experiments": [f"signatures/{name}.py" for name in ("experiments", "plda", "stored")]
    + ["stages/signatures/experiments.py"],
}


def stage_versions() -> dict[str, str]:
    record = json.loads(RECORD.read_bytes())
    versions = {}
    for stage, code in code_digests().items():
        version, confirmed = record[stage]["version"], record[stage]["code"]
        versions[stage] = str(version) if code == confirmed else f"{version}+{code}"
    return versions


def code_digests() -> dict[str, str]:
    return {
        stage: digest([_meaning(file) for each in patterns for file in sorted(PACKAGE.glob(each))])
        for stage, patterns in SOURCES.items()
    }


@cache
def _meaning(file: Path) -> str:
    text = file.read_text(encoding="utf-8")
    return digest(_outline(ast.parse(text)) if file.suffix == ".py" else text)


def _outline(node: object) -> object:
    """A syntax tree without layout, comments or docstrings, and the same in every Python."""
    if isinstance(node, list):
        return [outline for outline in map(_outline, node) if outline is not None]
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return None
    if isinstance(node, ast.Constant):
        return None if node.value == "" else repr(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _outline(value) for name, value in ast.iter_fields(node)}
        return type(node).__name__, {name: value for name, value in fields.items() if value}
    return node


def confirm(changed: list[str]) -> None:
    record = json.loads(RECORD.read_bytes())
    for stage in changed:
        record[stage]["version"] += 1
    for stage, code in code_digests().items():
        record.setdefault(stage, {"version": 1})["code"] = code
    RECORD.write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    confirm(sys.argv[1:])
