"""The generated part of docs/reproduction.md."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import polars as pl
from scipy.stats import pearsonr

from grids_core.report.findings import stable_share
from grids_core.report.tabulate import figure, number
from studies.reproduction.claims import CLAIMS, NOT_RUN
from studies.reproduction.kept import STUDIES, Results
from studies.reproduction.published import SNRS, TABLE_2, TABLE_3, TABLE_4

MODELS = ("wav2vec2", "wavlm", "wav2vec2-pretrained", "wavlm-pretrained")
TITLES = {"benign": "Noise, on 918 utterances", "attacks": "Attacks, on a few utterances"}
BY_SNR = [f"{snr} dB" for snr in SNRS]


def sections() -> Iterator[str]:
    models = [Results.read(model) for model in MODELS]
    yield "## Verdicts\n"
    for study, claims in CLAIMS.items():
        rows = [[claim.says, claim.test, *map(claim.verdict, models)] for claim in claims]
        yield _markdown([TITLES[study], "Test", *MODELS], rows)
    for results in models:
        yield f"## {results.model}\n"
        if all(table.is_empty() for table in results.tables.values()):
            yield "Not run.\n"
            continue
        yield "Each cell is ours, with its 95 % interval over speakers, / the paper's.\n"
        yield from _beside_the_paper(results)
        for study in STUDIES:
            with suppress(KeyError):
                yield _past_the_paper(results, study)
        with suppress(KeyError):
            yield _by_length(results)


def _beside_the_paper(results: Results) -> Iterator[str]:
    cells = list(product((0, 40), (50, 100)))
    rows = [
        [
            name,
            *(
                _beside(value, partial(results.condition, name, snr), "delta_lid", f"_k{k}")
                for value, (snr, k) in zip(values, cells, strict=True)
            ),
        ]
        for name, values in TABLE_2[results.published_as].items()
    ]
    yield _markdown(["Table 2: ΔLID", *(f"{snr} dB, k = {k}" for snr, k in cells)], rows)
    for title, table, columns, find in (
        ("Table 3", TABLE_3, ("delta_lid", "delta_wer"), results.condition),
        ("Table 4", TABLE_4, ("auroc", "auprc", "fpr_at_95", "success_rate"), results.detection),
    ):
        rows = [
            [
                name,
                f"`{column}`",
                *(
                    _beside(value, partial(find, name, snr), column)
                    for value, snr in zip(values, SNRS, strict=True)
                ),
            ]
            for name, figures in table[results.published_as].items()
            for column, values in zip(columns, figures, strict=True)
        ]
        yield _markdown([title, "", *BY_SNR], rows)


def _beside(
    published: float, find: Callable[[], dict[str, Any]], column: str, suffix: str = ""
) -> str:
    try:
        return f"{number(column, 2, suffix)(find())} / {published:.2f}"
    except KeyError:
        return f"{NOT_RUN} / {published:.2f}"


def _past_the_paper(results: Results, study: str) -> str:
    clean, rows = results.layers(study, "clean", None), []
    for name, snr in product(STUDIES[study], SNRS):
        with suppress(KeyError):
            own, layers = results.condition(name, snr, study), results.layers(study, name, snr)
            within = results.row(study, "correlations", perturbation=name, snr=snr, measure="lid")
            ranks = layers["effective_rank"].to_numpy() / clean["effective_rank"].to_numpy()
            rows.append(
                [
                    f"{name}, {snr} dB",
                    figure(own["realised_snr"], 1),
                    str(own["k"]),
                    number("delta_lid", 2, "_k50")(own),
                    figure(own["delta_lid_stable_k50"]),
                    figure(100 * layers["collapsed"].to_numpy().max(), 1),
                    number("pearson")(within),
                    figure(ranks.mean()),
                    figure(layers["cka"].to_numpy().mean()),
                ]
            )
    headings = [
        "Condition",
        "Realised SNR",
        "Table 3's k",
        "ΔLID",
        "Stable ΔLID",
        "Collapsed, worst layer (%)",
        "r with ΔWER, over utterances",
        "Effective rank / clean",
        "CKA",
    ]
    return (
        f"### {TITLES[study]}: past the paper\n\n"
        "ΔLID is at k = 50. Effective rank and CKA are means over the layers.\n\n"
        f"{_markdown(headings, rows)}\n{_across_conditions(results, study)}\n"
    )


def _across_conditions(results: Results, study: str) -> str:
    rows = results.rows(study, "conditions").filter(pl.col("perturbation") != "clean")
    share = stable_share(rows.to_dicts()) or 0
    said = f"Summed over these conditions, the stable ΔLID is {100 * share:.0f} % of Eq. 2's."
    with suppress(KeyError):
        across = [
            results.row(study, "correlations", scope="across", measure=measure)
            for measure in ("lid", "lid_stable")
        ]
        over = "speakers"
        if across[0]["points"] != len(rows):  # kept in parts, which no bootstrap has seen together
            across = [_fisher(rows, f"delta_{measure}_k50") for measure in ("lid", "lid_stable")]
            over = "conditions, by Fisher's method"
        plain, stable = map(number("pearson"), across)
        said += (
            f" Across the {len(rows)} conditions, Pearson's r with ΔWER is {plain} for ΔLID, and "
            f"{stable} for the stable ΔLID. These intervals are over {over}."
        )
    return said


def _fisher(conditions: pl.DataFrame, column: str) -> dict[str, float]:
    found = pearsonr(conditions[column], conditions["delta_wer"])
    low, high = found.confidence_interval()
    return {"pearson": found.statistic, "pearson_low": low, "pearson_high": high}


def _by_length(results: Results) -> str:
    model, name = results.published_as, "pgd-mse"
    condition, detection = (partial(f, name, 40) for f in (results.condition, results.detection))
    rows = [
        [heading, cell(find("attacks")), cell(find("longer")), figure(published)]
        for heading, cell, find, published in (
            ("ΔWER", number("delta_wer"), condition, TABLE_3[model][name][1][-1]),
            ("ΔLID, k = 50", number("delta_lid", 2, "_k50"), condition, TABLE_2[model][name][2]),
            ("AUROC", number("auroc"), detection, TABLE_4[model][name][0][-1]),
        )
    ]
    headings = ["", "16 of 2–2.3 s", "16 of 5–5.1 s", "The paper's 918 of 5–10 s"]
    return f"### PGD-MSE at 40 dB, by length of utterance\n\n{_markdown(headings, rows)}"


def _markdown(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(headings)
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))
