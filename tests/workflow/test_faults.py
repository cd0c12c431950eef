"""After each fault, running again gives the tables of an undisturbed run."""

import os
import resource
import shutil
import signal
import time
from contextlib import suppress

import numpy as np
import polars as pl
import psutil

from tests.workflow.project import Project, wait_until

ATTACK_ALONE = ["--until", "attack", "--cores", "1"]


def jobs_of(run):
    with suppress(psutil.Error):
        children = psutil.Process(run.pid).children(recursive=True)
        return [each for each in children if "".join(each.cmdline()[1:2]).endswith(".py")]
    return []


def test_twenty_kills_at_seeded_moments(fresh, finished):
    random, kills = np.random.default_rng(0), 0
    while kills < 20:
        run = fresh.start()
        jobs = wait_until(lambda run=run: jobs_of(run) or run.poll() is not None)
        time.sleep(random.uniform(0, 4))
        if run.poll() is not None:  # it got through, so there must be more to do
            assert run.returncode == 0, fresh.output
            fresh.assert_same_tables(finished)
            shutil.rmtree(fresh.conditions / random.choice(["clean", "white", "pgd-ctc"]))
            continue
        jobs = jobs_of(run)
        if kills % 3 == 0 and jobs:
            with suppress(psutil.NoSuchProcess):
                jobs[random.integers(len(jobs))].kill()
        elif kills % 3 == 1:
            run.kill()  # its jobs go on, into the next run
        else:
            os.killpg(run.pid, signal.SIGKILL)
        run.wait(120)
        kills += 1
    fresh.run()
    fresh.assert_same_tables(finished)
    assert list(fresh.results.glob("conditions/**/*.unfinished")) == []


def test_a_killed_attack_loses_only_its_current_batch(fresh, tmp_path_factory):
    fresh.configure(pgd={"steps": 60})
    undisturbed = fresh.copy(tmp_path_factory.mktemp("undisturbed"))
    run = fresh.start(*ATTACK_ALONE)
    wait_until(fresh.saved_batches)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    saved = fresh.saved_batches()
    assert "partly" in fresh.status()

    fresh.run(*ATTACK_ALONE)
    assert saved.items() < fresh.saved_batches().items()
    undisturbed.run(*ATTACK_ALONE)
    resumed, whole = (
        pl.read_parquet(each.conditions / "pgd-ctc/10/audio") for each in (fresh, undisturbed)
    )
    assert resumed.equals(whole)


def test_a_second_run_on_one_folder_is_refused(project, finished, tmp_path):
    shutil.rmtree(project.conditions / "white")
    elsewhere = Project(tmp_path)
    shutil.copy(project.folder / "study.yaml", tmp_path)
    corpus = {"path": str(project.folder / "the corpus" / "manifest.csv")}
    elsewhere.configure(results=str(project.results), corpus=corpus)
    first = project.start()
    wait_until(lambda: jobs_of(first))
    os.killpg(first.pid, signal.SIGSTOP)
    try:
        assert "another run is using" in elsewhere.fail()
    finally:
        os.killpg(first.pid, signal.SIGCONT)
    assert first.wait(300) == 0, project.output
    project.assert_same_tables(finished)


def test_a_write_that_fails_halfway_leaves_no_result(project, finished):
    shutil.rmtree(project.conditions / "pgd-ctc")

    def leave_room_for_batches_but_not_the_shard():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    assert "File too large" in project.fail(preexec_fn=leave_room_for_batches_but_not_the_shard)
    assert list(project.conditions.glob("pgd-ctc/10/audio/*.*")) == [] and project.saved_batches()
    project.run()
    project.assert_same_tables(finished)
