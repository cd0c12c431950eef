"""On the real SLURM of scripts/with-slurm, after `grids init`."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.workflow.project import GRIDS, wait_until

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.skipif("GRIDS_TEST_SLURM" not in os.environ, reason="run under scripts/with-slurm"),
]
PROFILE = ["--profile", "slurm", "--seconds-between-status-checks", "2"]


def slurm(*command):
    return subprocess.check_output(command, text=True)


def set_up(project, site):
    subprocess.run([GRIDS, "init"], cwd=project.folder, check=True)
    (project.folder / "slurm" / "site.yaml").write_text(site)


def described(number):
    return dict(re.findall(r"(\w+)=(\S*)", slurm("scontrol", "show", "job", number)))


def submitted(project):
    """Each job of the last run, as SLURM describes it."""
    numbers = re.findall(r"submitted with SLURM jobid (\d+)", project.output)
    return [described(number) for number in numbers]


def test_a_study_on_two_nodes_equals_the_local_one(fresh, finished):
    set_up(fresh, "gpu_request: null")
    assert fresh.run(*PROFILE) == finished.jobs
    fresh.assert_same_tables(finished)
    assert {job["NodeList"] for job in submitted(fresh)} == {"n1", "n2"}


def test_only_gpu_rules_ask_for_one_and_they_fail_if_it_is_unusable(project):
    set_up(project, "{cpu_partition: cpu, gpu_partition: gpu}")
    project.configure(device="auto")
    shutil.rmtree(project.conditions / "white")
    project.fail(*PROFILE, "--retries", "0")  # the GPUs are stand-ins
    perturb, embed = submitted(project)
    assert (perturb["Partition"], perturb["JobState"]) == ("cpu", "COMPLETED")
    assert "TresPerNode" not in perturb
    assert embed["Partition"] == "gpu" and "gpu" in embed["TresPerNode"]
    assert "cannot use one" in next(project.conditions.glob("white/10/logs/embed*")).read_text()


@pytest.fixture
def held():
    """The folder in which jobs wait; see scripts/with-slurm."""
    folder = Path(os.environ["GRIDS_TEST_SLURM"], "held")
    folder.mkdir()
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


def test_a_cancelled_job_a_time_out_and_a_lost_node_are_retried(project, finished, held):
    set_up(project, "gpu_request: null")
    shutil.rmtree(project.conditions / "pgd-ctc")
    run, seen = project.start(*PROFILE), set()

    def next_job():
        number = min(wait_until(lambda: {mark.name for mark in held.iterdir()} - seen))
        seen.add(number)
        return number

    slurm("scancel", next_job())

    number = next_job()
    slurm("scontrol", "update", f"JobId={number}", "Requeue=0")
    node = described(number)["NodeList"]
    slurm("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=test")

    (held / next_job()).unlink()  # the attack's last try

    number = next_job()
    slurm("scontrol", "update", f"JobId={number}", "EndTime=now+1")
    wait_until(lambda: described(number)["JobState"] == "TIMEOUT")
    shutil.rmtree(held)

    assert run.wait(900) == 0, project.output
    project.assert_same_tables(finished)
    assert {job["JobState"] for job in submitted(project)} >= {"CANCELLED", "NODE_FAIL", "TIMEOUT"}
    first, second = submitted(project)[:2]
    assert first["TimeLimit"] < second["TimeLimit"]
    assert first["MinMemoryNode"] != second["MinMemoryNode"]


def test_a_full_disk(fresh, finished):
    """Here because mounting one needs the private namespace."""
    fresh.results.mkdir()
    slurm("mount", "-t", "tmpfs", "-o", "size=600k", "tmpfs", fresh.results)
    try:
        assert "No space left on device" in fresh.fail()
        slurm("mount", "-o", "remount,size=64m", fresh.results)
        fresh.run()
        fresh.assert_same_tables(finished)
    finally:
        slurm("umount", fresh.results)
