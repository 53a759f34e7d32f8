"""Filling the report's template."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from pu_models.tables.atomic import atomic_write
from pu_models.tables.columns.cells import as_text, column
from pu_models.tables.columns.numbers import NUMBER
from pu_models.tables.columns.style import Style
from pu_models.tables.passes.ordering import Ranking
from pu_models.tables.passes.sampling import fetch
from pu_models.tables.passes.workers import Workers

from ..console import by_treatment
from ..findings import Findings, certificate_text, percent
from ..source import Source
from ..training import Training
from . import charts
from .measures import Gains, influences

_TOP_ROWS, _TOP_COLUMNS, _SHOWN_COLUMNS = 20, 10, 5


def write_report(
    path: Path,
    source: Source,
    training: Training,
    findings: Findings,
    ranking: Ranking,
    workers: Workers,
    warnings: Sequence[str],
) -> None:
    """Write the page for one run of ``rank``."""
    model = findings.model
    scores, marked = findings.ranker.scores(training.features), training.marked
    gains = Gains.of(ranking, findings.labels.unmarked)
    ranked_columns = influences(findings.ranker, training)[:_TOP_COLUMNS]
    shown = [influence.name for influence in ranked_columns[:_SHOWN_COLUMNS]]

    # Autoescaping is what keeps a cell's text from becoming markup.
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"percent": percent, "whole": "{:,.0f}".format}
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    page = template.render(
        file=Path(source.table.name).name or source.table.name,
        findings=findings,
        certificate=certificate_text(model.certificate_),
        warnings=warnings,
        distributions=charts.distributions(scores[marked], scores[~marked]),
        finds=charts.finds(gains),
        gains=gains,
        influences=ranked_columns,
        id_name=source.id or "row",
        shown=shown,
        top=_top_rows(source, shown, ranking, workers),
        treatments=by_treatment(training.summaries),
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )
    with atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _top_rows(
    source: Source, shown: Sequence[str], ranking: Ranking, workers: Workers
) -> list[dict[str, Any]]:
    top = next(iter(ranking)).slice(0, _TOP_ROWS)
    cells = fetch(source.table, shown, top["row"].to_numpy() - 1, workers)
    columns = [as_text(column(cells, name)).to_pylist() for name in shown]
    return [
        {"id": row["row"], **row, "cells": [_shortened(text) for text in texts]}
        for row, *texts in zip(top.to_pylist(), *columns, strict=True)
    ]


def _shortened(text: str) -> str:
    """A cell for a narrow table; the 17 digits of a computed number are cut to 6."""
    if (
        len(text) > 12
        and "." in text
        and np.isfinite(value := NUMBER.parse(text, Style()))
        and abs(value) < 1e6
    ):
        return f"{value:.6g}"
    return text if len(text) <= 80 else text[:79] + "…"
