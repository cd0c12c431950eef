import polars as pl

from studies.reproduction.__main__ import KEPT, PAGE, keep, page, verdict
from studies.reproduction.claims import ATTACKS, CLAIMS, Results
from studies.reproduction.published import SNRS, TABLE_4


def test_the_page_follows_from_the_kept_tables():
    assert PAGE.read_text() == page()


def test_a_verdict_needs_every_row():
    rows = [
        {"attack": attack, "snr": snr, "detector": "paper", "auroc": float(auroc)}
        for attack in ATTACKS
        for snr, auroc in zip(SNRS, TABLE_4["wav2vec2"][attack][0], strict=True)
    ]
    detects, table = list(CLAIMS.values())[-1], pl.DataFrame(rows)
    variants = table, table.with_columns(pl.col("auroc") - 0.05), table.head(9)
    found = [verdict(detects, Results({("attacks", "detection"): each})) for each in variants]
    assert found == ["holds (10 of 10)", "holds in part (8 of 10)", "not run"]


def test_a_study_that_comes_in_parts_replaces_only_its_own_conditions(tmp_path):
    (tmp_path / "part" / "tables").mkdir(parents=True)
    for snrs, value in ([None, 0.0], 1), ([None, 10.0], 2):
        for name, kind in KEPT.items():
            rows = pl.DataFrame({"model": "m", kind: "p", "snr": snrs, "value": value})
            rows.write_parquet(tmp_path / "part" / "tables" / f"{name}.parquet")
        keep(tmp_path / "part", tmp_path)
    kept = pl.read_csv(tmp_path / "part-detection.csv")
    assert kept.select("snr", "value").rows() == [(None, 2), (0, 1), (10, 2)]
