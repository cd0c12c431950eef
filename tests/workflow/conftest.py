import numpy as np
import pytest

import grids_core as grids
from tests.helpers import DEMO, noise, write_wav
from tests.workflow.project import Project


@pytest.fixture(scope="session")
def finished(tmp_path_factory, tiny_checkpoint):
    """An undisturbed local run. Tests only read it."""
    project = Project.create(tmp_path_factory.mktemp("finished"), tiny_checkpoint)
    project.jobs = project.run()
    return project


@pytest.fixture(scope="session")
def whole(tmp_path_factory, tiny_checkpoint):
    """Both studies and a monitor on the demo's speech, under the names that the manual uses."""
    project = Project(tmp_path_factory.mktemp("whole"), results="results")
    (project.folder / "demo").symlink_to(DEMO.parent)
    for recording in DEMO.glob("*.flac"):
        wave = grids.read_audio(recording)
        theirs = np.pad(wave + 0.1 * np.sign(noise(len(wave))), (100, 20)) / 2
        write_wav(project.folder / "theirs" / f"{recording.stem}.wav", theirs)
    project.configure(
        corpus={"path": "demo/speech/manifest.csv"},
        models=[{"name": "wav2vec2", "checkpoint": str(tiny_checkpoint)}],
        perturbations=["white", "pgd-ctc"],
        own_perturbations=[{"name": "theirs", "audio": "theirs", "attack": True}],
        snrs=[10],
        pgd={"steps": 2},
        signatures={"attacks_per_algorithm": 4, "max_steps": 2, "crop_seconds": 0.25, "epochs": 2},
        device="cpu",
    )
    project.run("all", "signatures", "--cores", "all")
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy of the finished study, to change."""
    return finished.copy(tmp_path)


@pytest.fixture
def fresh(tmp_path, tiny_checkpoint):
    return Project.create(tmp_path, tiny_checkpoint)
