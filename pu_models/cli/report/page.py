"""Filling the report's template."""

from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from pu_models.tables.columns import reasons
from pu_models.tables.columns.cells import column
from pu_models.tables.columns.doubts import Doubts, without_example
from pu_models.tables.columns.encoders import Category, Number, Words
from pu_models.tables.passes.ordering import Ranking
from pu_models.tables.passes.sampling import fetch
from pu_models.tables.passes.workers import Workers

from ..console import by_treatment
from ..findings import BIASED, Findings, certificate_text, percent
from ..source import Source
from . import charts
from .measures import Gains, influences

_TOP_ROWS, _TOP_COLUMNS, _SHOWN_COLUMNS, _REASONS = 20, 10, 4, 3


def write_report(
    path: Path,
    source: Source,
    findings: Findings,
    ranking: Ranking,
    workers: Workers,
    warnings: Sequence[str],
) -> None:
    """Write the page for one run of ``rank``."""
    model, training = findings.model, findings.training
    scores, marked = model.oof_scores_, training.marked
    total = findings.listed
    gains = Gains.of(ranking, total) if model.level_ else Gains.of_marks(findings.recovered, total)
    ranked_columns = influences(findings.ranker, training)[:_TOP_COLUMNS]
    encoders = {each.name: each for each in training.preparation.encoders if not isinstance(each, Words)}
    shown = [encoders[each.name] for each in ranked_columns if each.name in encoders][:_SHOWN_COLUMNS]

    # Autoescaping is what keeps a cell's text from becoming markup.
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"percent": percent, "whole": "{:,.0f}".format}
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    page = template.render(
        file=Path(source.table.name).name or source.table.name,
        findings=findings,
        certificate=certificate_text(model.certificate_),
        warnings=list(map(without_example, warnings)),
        distributions=charts.distributions(scores[marked], scores[~marked]),
        finds=charts.finds(gains, ",.10g" if model.level_ else ".0%"),
        gains=gains,
        biased=BIASED,
        influences=ranked_columns,
        id_name=source.id or "row",
        shown=[each.name for each in shown],
        top=_top_rows(source, shown, findings, ranking, workers),
        treatments=by_treatment(training.summaries),
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _top_rows(
    source: Source, shown: Sequence[Number | Category], findings: Findings, ranking: Ranking, workers: Workers
) -> list[dict[str, Any]]:
    top, preparation = next(iter(ranking)).slice(0, _TOP_ROWS), findings.training.preparation
    rows = top["row"].to_numpy() - 1
    cells = fetch(source.table, preparation.sources, rows, workers)
    features = preparation.apply(cells, rows, Doubts())
    parts = findings.ranker.contributions(features)
    why = reasons.reasons(preparation, cells, features, parts, _REASONS)
    columns = [reasons.shown(preparation, each, column(cells, each.name)).to_pylist() for each in shown]
    return [
        {
            "id": row["row"],
            **row,
            "cells": _shortened(texts),
            "reasons": _shortened(filter(None, said.values())),
        }
        for row, said, *texts in zip(top.to_pylist(), why.to_pylist(), *columns, strict=True)
    ]


def _shortened(texts: Iterable[str]) -> list[str]:
    return [text if len(text) <= 80 else text[:79] + "…" for text in texts]
