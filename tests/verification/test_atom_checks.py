"""`check_atom` passes every atom of ours, and fails one with a mistake in any member."""

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.special import expit

import pu_models as pm
from pu_models.problem import atoms
from pu_models.problem.atoms import (
    Atom,
    Exp,
    LogSumExp,
    MaxNorm,
    NegativeEntropy,
    NegativeLog,
    Norm,
    PiecewiseQuadratic,
    Softplus,
    SumLargest,
    SumSquares,
)
from pu_models.problem.atoms.atom import Kink
from pu_models.verification import check_atom

SIGMOID = pm.SmoothLoss(
    expit, lambda z: expit(z) * expit(-z), lambda z: expit(z) * expit(-z) * (1 - 2 * expit(z)), convex=False
)
BARRIER = pm.SmoothLoss(
    lambda z: -np.log(z * (1 - z)),
    lambda z: 1 / (1 - z) - 1 / z,
    lambda z: z**-2.0 + (1 - z) ** -2.0,
    domain=(0, 1),
)
WEIGHTS = np.array([1.0, 0.0, 2.0, 0.5, 0.5])
WITH_PARAMETERS = [
    *map(atoms.Power, [-1.5, -1, 0.3, 0.5, 1.5, 3]),
    *map(atoms.AbsolutePower, [1.5, 4]),
    *map(atoms.PNorm, [1.5, 3]),
    atoms.QuadOverLin(),
    atoms.RelativeEntropy(),
    atoms.NegativeGeometricMean(WEIGHTS + 1),
    atoms.DotSort(WEIGHTS - 1),
    atoms.DotSort(WEIGHTS, absolute=True),
    atoms.RunningLogSumExp(WEIGHTS),
    atoms.RunningMax(WEIGHTS),
    atoms.NegativeLogDet((3, 3)),
    atoms.LambdaMax((3, 3)),
    atoms.NuclearNorm((2, 3)),
    atoms.SpectralNorm((3, 2)),
]
ATOMS = {
    **{repr(atom): atom for atom in WITH_PARAMETERS},
    **{name: getattr(pm.losses, name) for name in pm.losses.__all__},
    **{
        kind.__name__: kind()
        for kind in (Exp, LogSumExp, MaxNorm, NegativeEntropy, NegativeLog, Norm, Softplus, SumSquares)
    },
    "maximum": SumLargest(),
    "sum of the largest": SumLargest(2.5),
    "abs": PiecewiseQuadratic(-1, 1),
    "pos": PiecewiseQuadratic(0, 1),
    "huber": PiecewiseQuadratic(-2, 2, 1),
    "squared hinge": PiecewiseQuadratic(0, np.inf, 0.5),
    "line": pm.QuadraticLoss(0, 2, 1),
    "hidden line": pm.PiecewiseLinear([-1, 0, 0.5, 2], [0, -3, 1, -1]),
    "sigmoid": SIGMOID,
    "barrier": BARRIER,
}
PER_ROW = PiecewiseQuadratic(np.array([-1.0, 0, -2]), np.array([1, np.inf, 0]), np.array([0, 1, 2.0]))


@pytest.mark.parametrize("name", ATOMS)
def test_our_atom_passes(name):
    report = check_atom(ATOMS[name], examples=8)
    assert report.passed, report.summary()


def test_an_atom_with_a_parameter_for_each_row_passes():
    report = check_atom(PER_ROW, shape=(3,), examples=8)
    assert report.passed, report.summary()


@pytest.mark.parametrize(
    ("function", "name"), [(pm.huber, "huber"), (pm.log, "-log"), (pm.norm, "norm"), (abs, "abs")]
)
def test_a_function_stands_for_its_atom(function, name):
    report = check_atom(function, only="conjugate", examples=3)
    assert (report.passed, report.solver) == (True, name)


def test_every_kind_of_atom_is_checked():
    kinds = {kind for kind in vars(atoms).values() if isinstance(kind, type) and issubclass(kind, Atom)}
    assert kinds - {Atom, atoms.Spectral} <= set(map(type, ATOMS.values()))


def changed(atom, **members):
    """The atom, with other members."""
    twin = object.__new__(type("Changed", (type(atom),), members))
    vars(twin).update({name: value for name, value in vars(atom).items() if name not in members})
    return twin


def shifts_its_argument(self, z):
    z += 0.001
    return np.exp(z - 0.001)


def one_sided_graph(self, graph, z):
    t = graph.variables(graph.groups)
    graph.nonnegative(graph.repeated(t) - z)
    return t


ABS, HUBER = ATOMS["abs"], ATOMS["huber"]
# The check that must fail, and the atom.
MISTAKES = {
    "a value over all groups": ("value", changed(Norm(), value=lambda self, z: np.linalg.norm(z))),
    "a value along the wrong axis": (
        "value",
        changed(MaxNorm(), value=lambda self, z: np.abs(z).max(axis=0)),
    ),
    "a value that mixes entries": ("value", changed(Exp(), value=lambda self, z: np.exp(z - z.max()))),
    "a write to the argument": ("value", changed(Exp(), value=shifts_its_argument)),
    "a domain that is too wide": ("value", changed(NegativeLog(), domain=(-1.0, np.inf))),
    "a sigmoid called convex": ("convex", changed(SIGMOID, convex=True)),
    "a slope off by a thousandth": (
        "derivative",
        changed(Softplus(), derivative=lambda self, z: 1.001 * expit(z)),
    ),
    "a slope of the wrong length": (
        "derivative",
        changed(Norm(), derivative=lambda self, z: z / Norm().value(z)[:, None] ** 2),
    ),
    "a wrong slope at zero alone": (
        "derivative",
        changed(pm.PiecewiseLinear([-1, 1], [0, 0]), derivative=lambda self, z: np.sign(z) + 2 * (z == 0)),
    ),
    "a wrong slope without convexity": ("derivative", pm.SmoothLoss(np.sin, np.sin, np.cos, convex=False)),
    "a lost factor in the curvature": (
        "curvature",
        changed(SumSquares(), curvature=lambda self, z: np.ones_like(z)),
    ),
    "curvature beyond the parabola": ("curvature", changed(HUBER, curvature=lambda self, z: np.ones_like(z))),
    "no coupling": ("curvature", changed(LogSumExp(), coupling=Atom.coupling)),
    "a wrong coupling": ("curvature", changed(Norm(), coupling=lambda self, z: self.derivative(z))),
    "a kink called smooth": ("curvature", changed(ABS, smooth=True)),
    "a conjugate off by a constant": (
        "conjugate",
        changed(NegativeLog(), conjugate=lambda self, s: -np.log(-s)),
    ),
    "a conjugate wrong within a kink": (
        "conjugate",
        changed(pm.PiecewiseLinear([-1, 1], [0, 0]), conjugate=lambda self, s: s**2 - 1),
    ),
    "the same on groups": (
        "conjugate",
        changed(Norm(), conjugate=lambda self, s: self.value(s) * (self.value(s) - 1)),
    ),
    "kinks and no conjugate": ("conjugate", changed(Norm(), conjugate=Atom.conjugate)),
    "a projection onto a box": ("project", changed(Norm(), project=lambda self, s: np.clip(s, -1, 1))),
    "a projection onto a smaller ball": (
        "project",
        changed(Norm(), project=lambda self, s: Norm().project(2 * s) / 2),
    ),
    "a scaling for a projection": (
        "project",
        changed(MaxNorm(), project=lambda self, s: s / np.maximum(np.abs(s).sum(axis=1, keepdims=True), 1)),
    ),
    "a proximal map of twice the argument": (
        "proximal",
        changed(
            atoms.QuadOverLin(), proximal=lambda self, s, step: atoms.QuadOverLin().proximal(2 * s, step)
        ),
    ),
    "a graph without a row": ("graph", changed(MaxNorm(), graph=one_sided_graph)),
    "a graph off by a constant": (
        "graph",
        changed(Exp(), graph=lambda self, graph, z: Exp().graph(graph, z) + 0.01),
    ),
    "a graph with no least value": (
        "graph",
        changed(ABS, graph=lambda self, graph, z: graph.variables(len(z))),
    ),
    "a wrong factor on squares": (
        "graph",
        changed(SumSquares(), graph=lambda self, graph, z: 2 * graph.sum_squares(0.5 * z)),
    ),
    "kinks and no graph": ("graph", changed(ABS, graph=Atom.graph)),
    "a norm called rising": ("monotonicity", changed(Norm(), monotonicity=lambda self, sign=0: 1)),
    "a turned sign": ("monotonicity", changed(Norm(), monotonicity=lambda self, sign=0: -sign)),
    "an entropy called non-negative": ("nonnegative", changed(NegativeEntropy(), nonnegative=True)),
    "slopes in too narrow a range": ("slope_range", changed(Exp(), slope_range=(0.0, 1.0))),
    "slopes in too wide a range": ("slope_range", changed(Softplus(), slope_range=(-1.0, 1.0))),
    "slopes without their limit": ("slope_range", changed(Softplus(), slope_range=(0.0, np.inf))),
    "a wrong horizon": ("horizon", changed(LogSumExp(), horizon=MaxNorm())),
    "a kink out of place": ("kinks", changed(ABS, kinks=[Kink(0.1, -1.0, 1.0, 0.0)])),
    "a polynomial without its constant": (
        "polynomial",
        changed(pm.losses.squared, polynomial=(0.25, -0.5, 0.0)),
    ),
    "another atom for some rows": ("take", changed(HUBER, take=lambda self, rows: ABS)),
    "a wrong expression": (
        "formula",
        pm.SmoothLoss(np.exp, np.exp, np.exp, expression=lambda z: pyo.exp(-z)),
    ),
}


@pytest.mark.parametrize(("id", "atom"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_caught_by_the_check_of_its_member(id, atom):
    (check,) = check_atom(atom, only=id).checks
    assert check.outcome == "failed"
    assert set(check.input) == {"z", "y"}
    assert "Error" not in check.message.split(":")[0], check.message  # A crash would show nothing.


def test_every_check_has_a_mistake_that_it_catches():
    assert {check.id for check in check_atom(ABS, examples=1).checks} == {id for id, _ in MISTAKES.values()}


def test_what_an_atom_does_not_state_is_skipped():
    report = check_atom(pm.SmoothLoss(np.cosh, np.sinh, np.cosh), examples=3)
    assert {"conjugate", "graph", "kinks"} <= {check.id for check in report.skipped}
    assert "loss: 7 passed, 0 failed" in repr(report)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"atom": Norm}, "Pass an instance"),
        ({"atom": lambda v: pm.norm(pm.pos(v))}, "just one"),
        ({"atom": Norm(), "shape": (3,)}, r"\(groups, width\)"),
        ({"atom": ABS, "only": "hessian"}, "no check 'hessian'"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(pm.ModelError, match=message):
        check_atom(**arguments)
