from pathlib import Path

import pytest

from grids_core.config import parse_config
from grids_core.errors import GridsError
from grids_core.manifest import Utterance
from grids_core.study.costs import Cost, job_cost
from grids_core.study.plan import plan_without_corpus
from grids_core.study.requests import Site, read_site, threads
from grids_core.study.shards import shard
from grids_core.study.study import Condition, Study

ATTACK = Cost("attack", operations=150e12 * 1795, megabytes=1600)  # half an hour on a GPU


def corpus(count):
    return [Utterance(f"u{i}", Path(), samples=7 * 16_000, digest="") for i in range(count)]


@pytest.mark.parametrize(
    ("site", "expected"),
    [
        ({}, {"gres": "gpu:1"}),
        ({"gpu_type": "h100", "account": "a"}, {"gres": "gpu:h100:1", "slurm_account": "a"}),
        ({"gpu_request": "gpus", "gpu_type": "h100"}, {"gpu": 1, "gpu_model": "h100"}),
    ],
)
def test_the_forms_of_a_gpu_request(site, expected):
    asked = Site(**site).request(ATTACK, threads=2, attempt=1)
    assert {k: v for k, v in asked.items() if v} == {"mem_mb": 10_000, "runtime": 130} | expected


def test_requests_double_on_retry_up_to_the_sites_limits():
    asked = [Site(max_minutes=300, max_memory_gb=30).request(ATTACK, 2, n) for n in (2, 3)]
    assert [(each["runtime"], each["mem_mb"]) for each in asked] == [(260, 20_000), (300, 30_000)]


def test_a_misspelt_site_key_is_named(tmp_path):
    (tmp_path / "site.yaml").write_text("gpu_partiton: a")
    with pytest.raises(GridsError, match="did you mean `gpu_partition`"):
        read_site(tmp_path / "site.yaml")


def test_threads_divide_the_machine_and_short_jobs_get_one():
    assert [threads(ATTACK, cores, gpus=0) for cores in (1, 2, 12, 64)] == [1, 2, 6, 8]
    assert threads(Cost("embed", 1e9, 1000), 64, gpus=0) == 1


def test_an_attacks_cost_follows_its_audio_steps_and_model(tmp_path):
    def cost(utterances, steps, checkpoint):
        models = [{"name": "m", "checkpoint": checkpoint}]
        given = {"results": tmp_path, "corpus": {"path": "x"}, "pgd": {"steps": steps}}
        plan = plan_without_corpus(parse_config(given | {"models": models}))
        plan.utterances = corpus(utterances)
        return job_cost(Study(plan), "attack", Condition("m", "pgd-ctc", 0))

    one_step = cost(1, 1, "a/base")
    assert one_step.operations == pytest.approx(205e9, rel=0.05)
    assert cost(10, 300, "a/base").operations == pytest.approx(3000 * one_step.operations)
    assert cost(1, 1, "a/large").megabytes > 1.5 * one_step.megabytes


@pytest.mark.parametrize("count", [3, 918, 9180])
def test_shards_are_bounded_and_one_more_recording_changes_one(count):
    before, after = shard(corpus(count), 2000), shard(corpus(count + 1), 2000)
    assert sum(map(len, before.values())) == count
    assert max(map(len, before.values())) * 7 <= 2000
    assert sum(before[name] != after.get(name) for name in before) == 1
