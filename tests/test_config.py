import re

import pytest
import yaml

from grids_core.config import parse_config
from grids_core.errors import GridsError
from grids_core.study import versions
from grids_core.study.launch import study_config
from grids_core.study.plan import make_plan
from grids_core.study.starter import commented_config, write_starter
from tests.helpers import DEMO, ROOT, write_corpus

CORPUS = {"corpus": {"path": "x"}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"snr": [0]}, "snr: unknown key; did you mean `snrs`?"),
        ({"pgd": {"step": 3}}, "pgd.step: unknown key; did you mean `steps`?"),
        ({"models": [{"name": "a", "checkpoint": "b", "zzz": 1}]}, "the keys here are name,"),
        ({"pgd": {"steps": "many"}}, "pgd.steps: is 'many', but should be a valid integer"),
        ({"pgd": {"steps": True}}, "pgd.steps: is True, but should be a number"),
        ({"pgd": 5}, "pgd: is 5, but should hold keys: steps, eta"),
        ({"snrs": 10}, "write `snrs: [10]`"),
        ({"snrs": [10, 10.0]}, "snrs: lists 10.0 twice"),
        ({"snrs": [float("nan")]}, "snrs[0]: is nan"),
        ({"perturbations": ["pgd"]}, "perturbations[0]: is 'pgd', but should be 'gaussian'"),
        ({"lid": {"k": [1]}}, "lid.k[0]: is 1, but should be greater than or equal to 2"),
        ({"models": [{"name": "../a", "checkpoint": "b"}]}, "models[0].name: is '../a'"),
        ({"models": [{"name": "a", "checkpoint": "b"}] * 2}, "two have the same name"),
        ({"corpus": None}, "corpus.path: required"),
        ({"corpus": {"path": "x", "min_seconds": 3, "max_seconds": 2}}, "corpus: min_seconds"),
    ],
)
def test_a_bad_value_names_its_key_and_the_fix(change, message):
    with pytest.raises(GridsError, match=re.escape(message)):
        parse_config(CORPUS | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"corpus": {"path": "nowhere"}}, "corpus.path: .*nowhere does not exist"),
        ({"babble": {"path": "nowhere"}}, "babble.path: .*nowhere does not exist"),
        ({"models": [{"name": "a", "checkpoint": "./nowhere"}]}, r"models\[0\].checkpoint"),
        ({"lid": {"k": [500]}}, "lid.k: is 500, but the corpus has only 178 frames"),
        ({"lid": {"k": [9], "queries": 5}}, "lid.queries: is 5.*at least 6"),
        ({"corpus": {"path": "manifest.csv", "max_utterances": 4}}, "at least 5 utterances"),
        ({"corpus": {"path": "manifest.csv", "max_utterances": 1}}, "from one speaker"),
        ({"corpus": {"path": "manifest.csv", "min_seconds": 9}}, "min_seconds"),
    ],
)
def test_a_study_that_could_not_finish_is_refused(change, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GridsError, match=message):
        make_plan(parse_config({"corpus": {"path": write_corpus(tmp_path)}} | change))


def test_command_line_values_arrive_as_text():
    config = parse_config(
        CORPUS | {"lid": {"k": ["5"], "queries": "null"}, "keep_embeddings": "false"}
    )
    assert (config.lid.k, config.lid.queries, config.keep_embeddings) == ([5], None, False)


def test_a_users_config_takes_the_defaults_and_never_the_demos_values():
    for own in (study_config(CORPUS, from_file=True), study_config(CORPUS, from_file=False)):
        assert (own.pgd.steps, own.pgd.eta, own.snrs) == (300, 0.01, [0, 10, 20, 30, 40])
    demo = study_config({"pgd": {"steps": "2"}}, from_file=False)
    assert (demo.corpus.path.parent, demo.snrs, demo.pgd.steps) == (DEMO, [10, 30], 2)
    with pytest.raises(GridsError, match=r"corpus\.path: required"):
        study_config({}, from_file=True)


def test_the_starter_config_holds_the_defaults_and_overwrites_nothing(tmp_path):
    defaults = parse_config({"corpus": {"path": "LibriSpeech/test-clean"}})
    assert parse_config(yaml.safe_load(commented_config())) == defaults
    (tmp_path / "study.yaml").write_text("mine")
    list(write_starter(tmp_path))
    assert (tmp_path / "study.yaml").read_text() == "mine"
    assert (tmp_path / "slurm" / "site.yaml").exists()


def test_the_manual_shows_the_current_keys():
    assert commented_config() in (ROOT / "config" / "README.md").read_text()


@pytest.mark.parametrize("name", ["cpu.yaml", "gpu.yaml"])
def test_conda_environments_have_the_pinned_versions(name):
    pinned = {line.split()[0] for line in (ROOT / "requirements.txt").read_text().splitlines()}
    packages = yaml.safe_load((ROOT / "envs" / name).read_text())["dependencies"][-1]["pip"]
    assert {each for each in packages if not each.startswith("faiss-gpu")} <= pinned


def test_each_stages_version_is_confirmed_for_its_code():
    unconfirmed = [stage for stage, version in versions.stage_versions().items() if "+" in version]
    assert unconfirmed == [], versions.__doc__
