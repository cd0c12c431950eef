"""What each kind of change makes the workflow run."""

import os
import shutil
import sys

import polars as pl
import yaml

from tests.helpers import ROOT, noise, write_wav
from tests.workflow.project import SUMMARIES, making, measuring

CLEAN, WHITE, ATTACK = "tiny/clean", "tiny/white/10", "tiny/pgd-ctc/10"
WITH_DETECTOR = SUMMARIES | {"detect": 1}


def use_a_copy_of_the_code(project):
    code = project.folder / "code"
    for name in ("grids_core", "rules", "workflow_scripts", "profiles", "envs"):
        shutil.copytree(ROOT / name, code / name, copy_function=shutil.copy)  # dated now
    project.command = [
        sys.executable,
        "-m",
        "snakemake",
        "-s",
        shutil.copy(ROOT / "Snakefile", code),
    ]
    return code / "grids_core"


def attacked_audio(project):
    audio = pl.read_parquet(project.conditions / "pgd-ctc/10/audio")
    return dict(audio.select("utterance", "samples").rows())


def test_nothing_runs_when_no_result_would_change(project):
    assert project.run() == {}
    package = use_a_copy_of_the_code(project)
    (package / "snr.py").write_text("# A comment.\n" + (package / "snr.py").read_text())
    for recording in project.folder.glob("the corpus/*"):
        os.utime(recording)
    project.configure(device="auto", batch_seconds=9, perturbations=["pgd-ctc", "white"])
    project.configure(lid={"k": [20, 5], "memory_gb": 3})
    config = project.folder / "study.yaml"
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()), sort_keys=True))
    shutil.rmtree(project.results / "models")
    assert project.run("--cores", "1") == {}


def test_a_deleted_condition_is_redone(project, finished):
    shutil.rmtree(project.conditions / "pgd-ctc" / "10")
    status = project.status()
    assert "white    done" in status and "pgd-ctc  missing" in status and "estimated" in status
    assert project.run() == making(ATTACK) | WITH_DETECTOR
    project.assert_same_tables(finished)


def test_one_condition_as_the_target(fresh):
    jobs = fresh.run("my results/conditions/tiny/white/10/")
    assert jobs == making(CLEAN, WHITE) | {f"summarise {WHITE}": 1}
    assert "delta_lid" in next(fresh.conditions.glob("white/10/summary-*.csv")).read_text()


def test_adding_and_removing_conditions(project, finished, tiny_checkpoint):
    project.configure(perturbations=["speech"], snrs=[-2.5])
    assert project.run() == making("tiny/speech/-2.5") | SUMMARIES
    assert project.table("conditions")["perturbation"].to_list() == ["clean", "speech"]
    assert [path.name for path in project.results.glob("figures/*-lid-*[0-9].pdf")] == [
        "tiny-lid--2.5.pdf"
    ]

    models = [{"name": name, "checkpoint": str(tiny_checkpoint)} for name in ("tiny", "other")]
    project.configure(models=models)
    assert project.run() == making("other/clean", "other/speech/-2.5") | SUMMARIES

    project.configure(models=models[:1], perturbations=["white", "pgd-ctc"], snrs=[10])
    assert project.run() == SUMMARIES
    project.assert_same_tables(finished)


def test_changing_k_or_the_detector_runs_no_attack(project):
    project.configure(detector={"c": 0.1})
    assert project.run() == WITH_DETECTOR
    project.configure(lid={"k": [7]})
    assert project.run() == measuring(CLEAN, WHITE, ATTACK) | WITH_DETECTOR
    assert set(project.table("layers")["k"]) == {7, 50, 100}


def test_changing_the_steps_redoes_the_attack_and_keeps_the_old_one(project, finished):
    project.configure(pgd={"steps": 4})
    assert project.run() == making(ATTACK) | WITH_DETECTOR
    assert attacked_audio(project) != attacked_audio(finished)
    project.configure(pgd={"steps": 3})
    project.run("--until", "attack")
    assert attacked_audio(project) == attacked_audio(finished) and project.saved_batches() == {}


def test_changed_recordings_are_the_only_ones_attacked_again(project, finished):
    project.configure(shard_seconds=2)
    shards = project.run("--until", "attack")[f"attack {ATTACK}"]
    assert shards >= 3 and project.saved_batches() == {}

    write_wav(project.folder / "the corpus" / "u1.wav", noise(8700, seed=99))
    assert project.run("--until", "attack") == {f"attack {ATTACK}": 1}
    assert pl.read_parquet(list(project.saved_batches()))["utterance"].to_list() == ["u1"]
    before, after = attacked_audio(finished), attacked_audio(project)
    assert [name for name in before if before[name] != after[name]] == ["u1"]

    manifest = project.folder / "the corpus" / "manifest.csv"
    write_wav(manifest.with_name("new.wav"), noise(800, seed=98))
    manifest.write_text(manifest.read_text().replace("u0.wav,u0,speaker0,a cat x", "new.wav,new"))
    assert 1 <= project.run("--until", "attack")[f"attack {ATTACK}"] < shards + 1
    assert set(pl.read_parquet(list(project.saved_batches()))["utterance"]) == {"u1", "new"}
    assert set(attacked_audio(project)) == {"new", "u1", "u2", "u3", "u4", "u5"}


def test_new_code_redoes_its_stage_and_what_follows(project):
    noises = use_a_copy_of_the_code(project) / "noises.py"
    noises.write_text(noises.read_text().replace("SIGMA = 0.01", "SIGMA = 0.02"))
    assert project.run() == making(WHITE) | WITH_DETECTOR
