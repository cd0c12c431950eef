"""The start and end of a run, on the machine where Snakemake was started."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from grids_core.config import Config, parse_config, read_yaml
from grids_core.errors import GridsError
from grids_core.files import UNFINISHED, write_text
from grids_core.places import PACKAGE, SCRIPTS, WORKFLOW
from grids_core.seeds import digest
from grids_core.study import status
from grids_core.study.costs import Cost
from grids_core.study.plan import PLAN_VARIABLE, Plan, make_plan, plan_without_corpus
from grids_core.study.study import Study

_held_locks: list[FileLock] = []


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the process with the message alone. Snakemake would bury it in a traceback."""
    try:
        yield
    except (GridsError, OSError) as error:
        sys.stdout.flush()
        print(f"error: {error}", file=sys.stderr, flush=True)
        os._exit(1)


def study_config(given: Mapping[str, Any], from_file: bool) -> Config:
    """The user's config; or the demo's, with any --config values, if no corpus is named."""
    corpus = given.get("corpus", {})
    if from_file or not isinstance(corpus, Mapping) or "path" in corpus:
        return parse_config(given)
    demo = read_yaml(WORKFLOW / "config" / "config.yaml")
    demo["corpus"]["path"] = WORKFLOW / demo["corpus"]["path"]
    return parse_config(merged(demo, given))


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """As Snakemake merges configs: sections key by key, and lists whole."""
    out = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(out.get(key), Mapping)
        out[key] = merged(out[key], value) if nested else value
    return out


def plan_study(config: Config, *, may_download: bool) -> Study:
    corpus = config.corpus
    if corpus.download and not corpus.path.exists():
        if not may_download:
            print(
                f"A real run first downloads LibriSpeech {corpus.download} to {corpus.path}. "
                "Until then, each condition is shown with one shard.",
                file=sys.stderr,
            )
            return Study(plan_without_corpus(config))
        from grids_core.corpus.download import download_librispeech  # slow to import

        download_librispeech(corpus.download, corpus.path)
    return Study(make_plan(config, may_download=may_download))


def current_study() -> Study:
    """Inside a job: the study of the run that started it."""
    return Study(Plan.model_validate_json(Path(os.environ[PLAN_VARIABLE]).read_bytes()))


def find_study(configfiles: list[Path], results: Path | None) -> Study:
    """The study of these configs; or of the last run in `results`; or else the demo."""
    given: dict[str, Any] = reduce(merged, map(read_yaml, configfiles), {})
    plans = list((results or Path("results")).glob(".plans/*.json"))
    if plans and not configfiles:
        given = json.loads(max(plans, key=os.path.getmtime).read_bytes())["config"]
    elif results and not configfiles:
        raise GridsError(f"no run has used {results}; name its config with --configfile")
    config = study_config(given | ({"results": results} if results else {}), bool(configfiles))
    return plan_study(config, may_download=False)


def tell_jobs(with_conda: bool) -> None:
    """In the environment and not in `params`, so that no rule looks changed after a reinstall."""
    os.environ["GRIDS_LAUNCH"] = str(SCRIPTS / "launch.sh")
    os.environ["GRIDS_PYTHON"] = "python" if with_conda else sys.executable
    os.environ["GRIDS_IMPORT_PATH"] = str(_import_path())


def begin(study: Study, work: list[Cost], cores: int) -> None:
    """Take the results folder, hand the plan to the jobs, and fetch the models."""
    # The system releases this lock however the process ends, so there is never one to clear.
    lock = FileLock(study.results / ".locks" / "run", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise GridsError(f"another run is using {study.results}; wait for it, or stop it") from None
    _held_locks.append(lock)

    text = study.plan.model_dump_json()
    plan = study.results.absolute() / ".plans" / f"{digest(text)}.json"
    write_text(plan, text)
    os.environ[PLAN_VARIABLE] = str(plan)
    print(status.size(study), status.work_left(work, cores), flush=True)
    if not all(path.exists() for model in study.plan.sources for path in study.checkpoints(model)):
        # As a job is started, but always in this environment, which needs no building.
        own = os.environ | {"GRIDS_PYTHON": sys.executable, "OMP_NUM_THREADS": "1"}
        command = ["bash", str(SCRIPTS / "launch.sh"), "fetch.py", os.devnull]
        if subprocess.run(command, env=own, check=False).returncode:
            raise GridsError("no job was started")


def _import_path() -> Path:
    """A folder with this very package and no other, for jobs in another environment."""
    if PACKAGE.parent == WORKFLOW:
        return WORKFLOW
    folder = Path(".snakemake/grids", digest(str(PACKAGE))).absolute()
    if not (folder / PACKAGE.name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PACKAGE.name).symlink_to(PACKAGE, target_is_directory=True)
    return folder


def end(study: Study) -> None:
    """Clear away what killed jobs of earlier runs were writing, and point to the report."""
    for folder in ("conditions", "detection", "models", "monitor", "signatures", "tables"):
        for scratch in (study.results / folder).rglob(f".*{UNFINISHED}"):
            scratch.unlink(missing_ok=True)
    if (study.results / "report.html").exists():
        print(f"The report is {study.results / 'report.html'}", flush=True)
