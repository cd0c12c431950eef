import polars as pl

from studies.reproduction.__main__ import PAGE, page, verdict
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
