"""The generated part of docs/reproduction.md."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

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
    share = stable_share(results.rows(study, "conditions").to_dicts()) or 0
    said = f"Summed over these conditions, the stable ΔLID is {100 * share:.0f} % of Eq. 2's."
    with suppress(KeyError):
        across = partial(results.row, study, "correlations", scope="across")
        plain, stable = across(measure="lid"), across(measure="lid_stable")
        said += (
            f" Across the {plain['points']} conditions that were last run together, Pearson's r "
            f"with ΔWER is {number('pearson')(plain)} for ΔLID, and {number('pearson')(stable)} "
            "for the stable ΔLID."
        )
    return said


def _markdown(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(headings)
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))
