"""A small study in a folder of its own, driven as a user drives it."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import polars as pl
import yaml
from polars.testing import assert_frame_equal

from grids_core.study.launch import merged
from grids_core.study.plan import Plan
from grids_core.study.study import TABLES, Study
from tests.helpers import write_corpus

GRIDS = os.environ.get("GRIDS_COMMAND", str(Path(sys.executable).with_name("grids")))
SUMMARIES = {"tables": 1, "report": 1}


class Project:
    def __init__(self, folder, results="my results"):
        self.folder, self.results = folder, folder / results
        self.conditions = self.results / "conditions" / "tiny"
        self.command = [GRIDS, "run"]

    @classmethod
    def create(cls, folder, checkpoint):
        write_corpus(folder / "the corpus")
        project = cls(folder)
        project.configure(
            results=project.results.name,
            corpus={"path": "the corpus/manifest.csv"},
            models=[{"name": "tiny", "checkpoint": str(checkpoint)}],
            perturbations=["white", "pgd-ctc"],
            snrs=[10],
            pgd={"steps": 3},
            lid={"k": [5, 20]},
            batch_seconds=1.5,
            monitor={"enabled": False},
            device="cpu",
        )
        return project

    def copy(self, folder):
        """With its files' dates, but without Snakemake's own records."""
        ignore = shutil.ignore_patterns(".snakemake")
        copied = shutil.copytree(self.folder, folder / "copy", ignore=ignore, symlinks=True)
        return Project(copied, self.results.name)

    def configure(self, **changes):
        path = self.folder / "study.yaml"
        before = yaml.safe_load(path.read_text()) if path.exists() else {}
        path.write_text(yaml.safe_dump(merged(before, changes), sort_keys=False))

    def start(self, *arguments, **options):
        cores = [] if {"--profile", "--cores"} & set(arguments) else ["--cores", "2"]
        with (self.folder / "output").open("w") as output:
            return subprocess.Popen(
                [*self.command, *arguments, *cores, "--configfile", "study.yaml"],
                cwd=self.folder,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def run(self, *arguments):
        """The jobs that really ran, by their logs: "rule" or "rule condition", and how many."""
        before = self._logs()
        assert self.start(*arguments).wait(900) == 0, self.output[-3000:]
        return Counter(_job(log) for log, date in self._logs().items() if before.get(log) != date)

    def planned(self, *arguments):
        """How many jobs of each rule a run would have."""
        self.run("-n", *arguments)
        counts = re.findall(r"^(\w+) +(\d+)$", self.output, re.MULTILINE)
        return {rule: int(count) for rule, count in counts if rule != "total"}

    def study(self):
        return Study(Plan.model_validate_json(next(self.results.glob(".plans/*")).read_text()))

    def fail(self, *arguments, **options):
        assert self.start(*arguments, **options).wait(900) != 0, self.output
        return self.output

    def status(self):
        return subprocess.check_output(
            [GRIDS, "status", "--configfile", "study.yaml"], cwd=self.folder, text=True
        )

    def table(self, name):
        return pl.read_parquet(self.results / "tables" / f"{name}.parquet")

    def assert_same_tables(self, other):
        for name in TABLES:
            assert_frame_equal(self.table(name), other.table(name), rel_tol=1e-9, abs_tol=1e-12)

    def saved_batches(self):
        found = self.conditions.glob("*/*/.batches/*/*.parquet")
        return {path: path.stat().st_mtime_ns for path in found}

    def _logs(self):
        logs = self.results.rglob("logs/*.log")
        return {log.relative_to(self.results): log.stat().st_mtime_ns for log in logs}


def _job(log):
    rule = re.match("[a-z]+", log.name)[0]
    return " ".join(filter(None, [rule, "/".join(log.parts[1:-2])]))


def measuring(*conditions):
    return {f"{rule} {each}": 1 for each in conditions for rule in ("embed", "lid", "wer")}


def making(*conditions):
    audio = {f"{'attack' if 'pgd' in each else 'perturb'} {each}": 1 for each in conditions}
    return audio | measuring(*conditions)


def wait_until(ready, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := ready()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found
