"""``pu-models rank``: which unmarked rows are likely positives, and how many are there?"""

import warnings
from argparse import Namespace
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pu_models as pm
from pu_models.backend.registry import why_unavailable
from pu_models.estimators import PriorWarning, PUClassifier, save
from pu_models.tables.atomic import atomic_write
from pu_models.tables.columns.preparation import Prepared
from pu_models.tables.messages import InputError, quoted
from pu_models.tables.outputs import check_outputs, check_replaced
from pu_models.tables.passes.ordering import Ranking
from pu_models.tables.passes.reviews import review_sheet
from pu_models.tables.passes.workers import workers_for
from pu_models.tables.writing import write_result

from .console import Console, in_flags
from .findings import Findings
from .scoring import Scorer, scores_of
from .source import Source
from .training import Training, prepare

_SORTING_ROWS = 20_000  # whose scores cut the ranking into buckets


def run(arguments: Namespace) -> None:
    """Rank the unmarked rows of ``arguments.file``."""
    outputs = {"-o": arguments.output, "--save": arguments.save, "--report": arguments.report}
    outputs["--review-sheet"] = arguments.review_sheet
    check_outputs(outputs, [arguments.file, *filter(Path.is_file, map(Path, arguments.reviewed))])
    _check_solver(arguments.solver)
    with Console() as console, TemporaryDirectory(prefix="pu-models-") as scratch:
        source = Source.open(arguments, [arguments.label], console.notes)
        check_replaced(outputs, "rank", source.table, arguments.overwrite)
        with workers_for(source.table, arguments.scheduler, console.notes) as workers:
            training = prepare(source, arguments, workers)
            labels = training.labels
            console.introduce(
                source.table, f"label {quoted(labels.column)}: {labels.summary}", training.summaries
            )
            findings = _fit(training, arguments, console)

            sampled = np.flatnonzero(training.listed)[:: training.listed.sum() // _SORTING_ROWS + 1]
            scores = scores_of(findings.ranker, training.features[sampled])
            ranking = Ranking(Path(scratch), findings.listed, scores, training.rows[sampled])
            scorer = Scorer(
                findings.ranker, training.preparation, source.id, source.shown, arguments.reasons, labels
            )
            ranking.fill(scorer.blocks(source.table, workers))
            console.flush()

            # No file is replaced until all are written.
            with ExitStack() as staged:
                paths = {
                    flag: staged.enter_context(atomic_write(path)) for flag, path in outputs.items() if path
                }
                if arguments.save:
                    save(findings.model, paths["--save"])
                if arguments.report:
                    from .report.page import write_report

                    write_report(paths["--report"], source, findings, ranking, workers, console.warned)
                if arguments.review_sheet:
                    drawn, chances = findings.model.review_sample(arguments.review_size)
                    chances = chances / training.weights[drawn]  # They are from a sample of the table.
                    sheet = review_sheet(
                        source.table, source.id, labels, training.rows[drawn], chances, workers
                    )
                    write_result([sheet], paths["--review-sheet"], arguments.verbatim, console.notes)
                blocks = scorer.for_output(ranking, arguments.top)
                if arguments.output:
                    write_result(blocks, paths["-o"], arguments.verbatim, console.notes)
        # After the files, since a reader such as head may leave early.
        if not arguments.output:
            with suppress(BrokenPipeError):
                write_result(blocks, None, arguments.verbatim, console.notes)
        console.flush()
        console.say(*findings.lines())


def _check_solver(solver: str) -> None:
    """A solver that cannot take the model says so on the smallest one, before the table is read."""
    if solver != "auto" and not why_unavailable(solver):
        try:
            pm.solve(pm.pu_logistic([[1.0]], [[0.0]], prior=0.5, lam=1), solver, strict=False)
        except pm.BackendError as error:
            raise InputError(in_flags(str(error))) from error


def _fit(training: Training, arguments: Namespace, console: Console) -> Findings:
    model = PUClassifier(
        prior=arguments.prior or "auto",
        solver=arguments.solver,
        random_state=arguments.seed,
        max_samples=None,  # the sample is bounded already
        verbose=console.progress,
    )
    with console.collecting_warnings():
        warnings.simplefilter("ignore", PriorWarning)  # the summary says more
        model.fit(
            Prepared(training.preparation, training.features),
            training.marked,
            training.weights,
            groups=training.groups,
            reviewed=training.verdicts,
            review_chances=training.chances,
            marked_since=training.labels.review.others_marked,
        )
    if arguments.prior == "auto":
        model.level_ = model.level_ or "marks"
    return Findings(model, training, arguments.review_sheet)
