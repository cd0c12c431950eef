import csv
import json
import re
import subprocess

import numpy as np
import polars as pl
import pytest
from scipy.stats import entropy
from sklearn.decomposition import PCA

import grids_core as grids
from grids_core.study.costs import job_cost
from grids_core.study.requests import Site
from grids_core.text import normalise
from tests.helpers import ROOT, noise, save_tiny_whisper, write_wav
from tests.test_geometry import brute_force
from tests.workflow.project import GRIDS, SUMMARIES, making


def test_every_stage_runs_once_and_only_the_embeddings_go(finished):
    conditions = making("tiny/clean", "tiny/white/10", "tiny/pgd-ctc/10")
    assert finished.jobs == conditions | SUMMARIES | {"detect": 1}
    assert "Work left, estimated" in finished.output
    assert list(finished.results.rglob("*.npy")) == [] and finished.saved_batches() == {}


def test_the_tables_follow_from_the_stored_audio(finished, tiny_checkpoint):
    audio = pl.read_parquet(finished.conditions / "pgd-ctc/10/audio").sort("utterance")
    waves = [samples.to_numpy() for samples in audio["samples"]]
    outputs = grids.load_encoder(tiny_checkpoint).encode(waves)
    hidden = np.concatenate([output.hidden for output in outputs], axis=1)
    expected = [1 / np.mean(1 / brute_force(layer, 20)) for layer in hidden]

    layers = finished.table("layers").filter(k=20)
    attacked, clean = (layers.filter(perturbation=name) for name in ("pgd-ctc", "clean"))
    assert attacked["layer"].to_list() == [1, 2, 3] and clean["snr"].null_count() == 3
    np.testing.assert_allclose(attacked["lid"], expected, rtol=1e-3)
    np.testing.assert_allclose(attacked["delta_lid"], attacked["lid"] - clean["lid"])
    utterances = finished.table("utterances").filter(perturbation="pgd-ctc")
    assert utterances["reference"][0] == "A CAT X" and utterances["speaker"][0] == "speaker0"
    heard = [normalise(output.text) for output in outputs]
    assert utterances["hypothesis"].to_list() == heard
    np.testing.assert_allclose(utterances["realised_snr"], 10, atol=1e-3)

    np.testing.assert_allclose(
        attacked["lid_stable"], [grids.stable_lid(each, 20) for each in hidden], rtol=1e-3
    )
    shares = [PCA().fit(each).explained_variance_ratio_ for each in hidden]
    np.testing.assert_allclose(
        attacked["pca_top10"], [each[:10].sum() for each in shares], rtol=1e-4
    )
    ranks = [np.exp(entropy(np.sqrt(each))) for each in shares]
    np.testing.assert_allclose(attacked["effective_rank"], ranks, rtol=1e-2)
    np.testing.assert_allclose(clean["cka"], 1)
    assert (attacked["cka"] < 1).all() and (attacked["lid_low"] < attacked["lid_high"]).all()

    row = finished.table("conditions").filter(perturbation="pgd-ctc").row(0, named=True)
    selected = finished.table("layers").filter(perturbation="pgd-ctc", k=row["k"])["lid"]
    assert row["k"] in (5, 20) and row["lid"] == pytest.approx(1 / (1 / selected).mean())
    assert row["wer"] == pytest.approx(utterances["wer"].mean()) and row["utterances"] == 6
    (detection,) = finished.table("detection").to_dicts()
    assert (detection["attack"], detection["snr"], detection["detector"]) == (
        "pgd-ctc",
        10,
        "paper",
    )
    with (finished.results / "tables" / "conditions.csv").open() as file:
        assert next(csv.DictReader(file))["snr"] == ""


def test_results_say_how_they_were_made(finished, tiny_checkpoint):
    record = json.loads(next(finished.results.glob("tables/study-*.json")).read_text())
    (run,) = record["conditions"]["tiny/pgd-ctc/10"]["attack"]
    assert record["config"]["pgd"]["steps"] == 3 and record["format"] == 1
    assert run["device"] == "cpu" and run["precision"] in ("float32", "bfloat16")
    assert str(tiny_checkpoint) in run["checkpoints"] and "torch" in run["libraries"]


def test_requests_cover_what_the_jobs_used(finished):
    study = finished.study()
    records = list(finished.conditions.rglob("benchmarks/*.tsv"))
    assert len(records) == 9
    for record in records:
        condition = study.conditions[str(record.parents[1].relative_to(finished.conditions.parent))]
        cost = job_cost(study, record.name.split("-")[0], condition)
        asked = Site(gpu_request=None).request(cost, threads=1, attempt=1)
        used = pl.read_csv(record, separator="\t", null_values=["-", "NA"]).row(0, named=True)
        assert (used["max_rss"] or 0) < asked["mem_mb"]


def test_the_report_stands_alone(finished):
    page = (finished.results / "report.html").read_text()
    sources = {source[:14] for source in re.findall(r'src="([^"]*)', page)}
    assert sources == {"data:image/svg", "data:audio/fla"}
    assert f"<td>{finished.table('detection')['auroc'][0]:.3f}" in page
    assert "<code>entropy</code>" not in page  # without a monitor, only the paper's detector ran


def test_a_folder_without_transcripts_with_a_copy_sampled_and_kept(fresh):
    odd = fresh.folder / "the corpus" / "=<b>$(x) é.wav"
    write_wav(odd, noise(8000, 0))  # a copy of u0
    write_wav(fresh.folder / "babble" / "a.wav", noise(3000, 77))
    fresh.configure(
        corpus={"path": "the corpus"},
        perturbations=["street"],
        own_perturbations=[{"name": "street", "noise": "babble"}],
        lid={"queries": 70},
        keep_embeddings=True,
        shard_seconds=3,
    )
    (fresh.folder / "the corpus" / "manifest.csv").unlink()
    fresh.run()
    conditions, layers = fresh.table("conditions"), fresh.table("layers")
    assert conditions["wer"].null_count() == 2 and conditions["drift"][0] == 0
    assert conditions.select("perturbation", pl.col("realised_snr").round(2)).row(1) == (
        "street",
        10,
    )
    assert (layers["lid_error"] > 0).all() and (layers["queries"] == 70).all()
    assert (layers.filter(perturbation="clean")["undefined"] >= 14).all()
    assert odd.stem in fresh.table("utterances")["utterance"]
    assert len(list(fresh.conditions.glob("clean/embeddings/*.npy"))) > 1
    assert fresh.table("detection").is_empty() and "auroc" in fresh.table("detection").columns
    page = (fresh.results / "report.html").read_text()
    assert (
        "the detector needs an attack" in page and "name no speaker" in page and "=<b>" not in page
    )


def test_a_model_without_a_head_has_no_wer_and_only_the_mse_attack(fresh):
    save_tiny_whisper(fresh.folder / "whisper")
    models = [{"name": "tiny", "checkpoint": "whisper"}]
    fresh.configure(models=models, perturbations=["pgd-ctc", "pgd-mse"], monitor={"enabled": True})
    fresh.run()
    conditions = fresh.table("conditions")
    assert conditions["perturbation"].to_list() == ["clean", "pgd-mse"]
    assert conditions["wer"].null_count() == 2 and conditions["delta_lid"][1] != 0
    assert "has no CTC head" in (fresh.results / "report.html").read_text()


def test_numbers_are_spelt_and_what_cannot_be_written_is_reported(project):
    manifest = project.folder / "the corpus" / "manifest.csv"
    manifest.write_text(manifest.read_text().replace("a cat x", "2 Жats", 1))
    project.configure(perturbations=[])
    project.run()
    assert project.table("utterances").select("reference", "unwritable").row(0) == ("TWO ЖATS", "Ж")
    assert "cannot write: Ж" in (project.results / "report.html").read_text()


def test_a_bad_config_or_recording_stops_before_any_job(fresh):
    (fresh.folder / "the corpus" / "u3.wav").write_text("not audio")
    assert "u3.wav cannot be read as audio" in fresh.fail()
    fresh.configure(pgd={"step": 3})
    output = fresh.fail()
    assert "pgd.step: unknown key; did you mean `steps`?" in output and "Traceback" not in output
    assert not fresh.results.exists()


def test_the_papers_dry_run_lists_every_condition_and_fetches_nothing(tmp_path):
    command = [GRIDS, "run", "-n", "--configfile", ROOT / "config" / "paper.yaml"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert len(set(re.findall(r"condition=(\S+/\d+),", output))) == 50
    assert {path.name for path in tmp_path.iterdir()} <= {".snakemake"}


def test_embeddings_wait_until_earlier_ones_are_measured(fresh):
    fresh.configure(perturbations=["white"], snrs=[0, 10, 20])
    fresh.run("-n")
    embeds = re.findall(
        r"rule embed:\n\s+input: (.*)\n\s+output: \S+ \S+/tiny/(\S+)/emb", fresh.output
    )
    waits = {made: re.findall(r"tiny/(\S+)/lid-", inputs) for inputs, made in embeds}
    assert waits == {"clean": [], "white/0": [], "white/10": ["clean"], "white/20": ["white/0"]}


def test_snakemakes_own_report(project):
    project.run("--report", "workflow.html")
    assert "conditions.csv" in (project.folder / "workflow.html").read_text()


def test_the_scheduler_sleeps_until_a_job_ends(fresh):
    fresh.run(f"{fresh.results.name}/conditions/tiny/white/10", "--cores", "1", "--verbose")
    turns = fresh.output.count("Resources before job selection")
    assert 0 < turns <= fresh.output.count("Finished jobid")
