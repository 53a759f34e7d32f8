"""Every statement of specs/ as an executable check.

Claims call the builders as ``pm.name(...)``, read only values and multipliers from a result, and do
their arithmetic on the raw arrays. None looks at the certificate.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from numbers import Integral

from ...backend.registry import backend_class
from ...problem import ModelError
from ..faults import load_failure
from ..report import Check, Report
from . import hinge, psvm, pu, warm_start
from .claim import Property, Run
from .false_statements import FALSE_STATEMENTS, FalseStatement
from .rate import Rate

EXAMPLES = 100
_FAMILIES = ("PU", "HR", "PS", "WS", "NOT")

# Each has an `id`, and a `check` in which a fault of the backend or a formulation is a failure, not an error.
Claim = Property | FalseStatement | Rate


def _catalogue() -> dict[str, Claim]:
    members = (member for module in (pu, hinge, psvm, warm_start) for member in vars(module).values())
    claims: list[Claim] = [
        Rate(),
        *FALSE_STATEMENTS,
        *(each for each in members if isinstance(each, Property)),
    ]
    claims.sort(key=lambda claim: (_FAMILIES.index(claim.id.split("-")[0]), int(claim.id.split("-")[1])))
    return {claim.id: claim for claim in claims}


CLAIMS = _catalogue()


def check_claims(
    solver: str = "numpy", *, examples: int = EXAMPLES, seed: int = 0, only: str | Iterable[str] | None = None
) -> Report:
    """Test each mathematical claim about the formulations, with one backend doing the solves.

    Parameters
    ----------
    solver : str
        The backend's name.
    examples : int
        The number of generated inputs for each claim.
    seed : int
        Another seed gives other inputs.
    only : str or iterable of str, optional
        Ids such as ``"PS-4"``, or families such as ``"PS"``. By default, all.

    Returns
    -------
    Report
        A fault of the backend or of a formulation is one of its ``failures``, not an exception.

    Examples
    --------
    >>> check_claims("numpy", examples=5, only="PS-4").passed
    True
    """
    return Report(solver, tuple(run_claims(solver, examples=examples, seed=seed, only=only)))


def run_claims(solver: str, *, examples: int, seed: int, only: str | Iterable[str] | None) -> Iterator[Check]:
    """Refuse bad arguments at once, then yield each check of `check_claims` as it ends."""
    if isinstance(examples, bool) or not isinstance(examples, Integral) or examples < 1:
        raise ModelError(f"examples is {examples!r}. Pass a whole number of at least 1.")
    claims = _select(only)
    if solver != "auto" and (failure := load_failure(solver)):
        return iter([failure])
    takes_every_qp = solver == "auto" or {"rows", "quadratic"} <= set(backend_class(solver).accepts)
    run = Run(solver, int(examples), seed, may_refuse=not takes_every_qp)
    return (claim.check(run) for claim in claims)


def _select(only: str | Iterable[str] | None) -> list[Claim]:
    if only is None:
        return list(CLAIMS.values())
    is_several = isinstance(only, Iterable) and not isinstance(only, str)
    names = {str(name).strip().upper() for name in (only if is_several else [only])}
    unknown = sorted(names - {*CLAIMS, *_FAMILIES})
    if unknown or not names:
        raise ModelError(
            f"There is no claim {', '.join(unknown) or 'in an empty selection'}. "
            f"Name a family ({', '.join(_FAMILIES)}) or one of {', '.join(CLAIMS)}."
        )
    return [claim for id, claim in CLAIMS.items() if names & {id, id.split("-")[0]}]
