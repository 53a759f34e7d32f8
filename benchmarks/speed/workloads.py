"""Each workload yields the rows of the table that it measures."""

from functools import partial

import numpy as np

import pu_models as pm

from ..harness import Timed, best_of, peak_memory
from . import peers
from .data import LAM, PRIOR, labelled_rows, psvm_table, pu_basis, sparse_basis
from .measure import ClockedBackend, Comparison, certified, memory_row, ours

SMALL, MID, LARGE = (5_000, 100), (20_000, 200), (200_000, 200)
GRAM = "one `Φ_U⊤Φ_U`"


def pu_model(builder, shape, prior=PRIOR, lam=LAM):
    """A function that builds the model anew from arrays that are ready."""
    return partial(builder, *pu_basis(*shape), prior=prior, lam=lam)


def gram(shape):
    phi_u = pu_basis(*shape)[1]
    return best_of(lambda: peers.gram_product(phi_u))


def _fastest(run, choices):
    """The name and best time of the faster choice."""
    return min(((name, best_of(partial(run, name))) for name in choices), key=lambda pair: pair[1].seconds)


def dh_small():
    mine = ours(pu_model(pm.pu_double_hinge, SMALL))
    name, theirs = _fastest(partial(peers.cvxpy_double_hinge, *pu_basis(*SMALL)), ("PIQP", "CLARABEL"))
    yield Comparison("DH-small", mine, f"CVXPY with {name}", theirs).faster(50)
    tuned = best_of(partial(peers.cvxpy_double_hinge, *pu_basis(*SMALL), "PIQP", score_variables=True))
    yield Comparison("DH-small", mine, "CVXPY with PIQP, scores as variables", tuned).faster()


def dh_mid():
    mine = ours(pu_model(pm.pu_double_hinge, MID))
    theirs = best_of(partial(peers.rehline_double_hinge, *pu_basis(*MID)))
    yield Comparison("DH-mid", mine, "ReHLine", theirs).faster(2)


def dh_large():
    build, product = pu_model(pm.pu_double_hinge, LARGE), gram(LARGE)
    ClockedBackend.seconds.clear()
    yield Comparison("DH-large", ours(build), GRAM, product).within(16)
    backend = Timed(min(ClockedBackend.seconds), None)
    yield Comparison("DH-large, backend alone", backend, GRAM, product).within(5)
    used = peak_memory(partial(certified, build))
    yield memory_row("DH-large, extra memory", used, "`Φ_U`", pu_basis(*LARGE)[1].nbytes, 0.6)


def dh_hard():
    product = gram(LARGE)
    for name, change in (("`prior=0.01`", {"prior": 0.01}), ("`lam=1e4`", {"lam": 1e4})):
        mine = ours(pu_model(pm.pu_double_hinge, LARGE, **change))
        yield Comparison(f"DH-large, {name}", mine, GRAM, product).within(70)


def logistic():
    mine = ours(pu_model(pm.pu_logistic, MID))
    theirs = best_of(partial(peers.lbfgs_logistic, *pu_basis(*MID)))
    yield Comparison("LL", mine, "L-BFGS-B", theirs).faster(4)


def squared():
    yield Comparison("SQ", ours(pu_model(pm.pu_squared, LARGE)), GRAM, gram(LARGE)).within(3)


def box():
    table, y = psvm_table(2_000, 500)
    mine = ours(partial(pm.psvm_dual, table, y, C=0.05))
    name, theirs = _fastest(partial(peers.bounded_least_squares, table, y, 0.05), ("trf", "bvls"))
    yield Comparison("BOX", mine, f"`lsq_linear` ({name})", theirs).faster(10)


def selection():
    table, y = psvm_table(200, 20_000)
    return table, y, 0.05 * np.abs(table.T @ y).max()


def select():
    import celer
    from sklearn.linear_model import Lasso

    table, y, epsilon = selection()
    mine = ours(partial(pm.psvm_selection_dual, table, y, epsilon=epsilon))
    slow, fast = (best_of(partial(peers.lasso, lasso, table, y, epsilon)) for lasso in (Lasso, celer.Lasso))
    yield Comparison("SELECT", mine, "scikit-learn `Lasso`", slow).faster(8)
    yield Comparison("SELECT", mine, "celer", fast).within(1.5)


def warm():
    features, y = labelled_rows(100_000, 100)
    for loss, target in (("squared_hinge", 1), ("hinge", 5)):
        mine = ours(partial(pm.warm_start_svm, features, y, w0=np.zeros(100), lam=1, loss=loss))
        theirs = best_of(partial(peers.linear_svc, features, y, loss))
        yield Comparison(f"WARM, {loss.replace('_', ' ')}", mine, "`LinearSVC`", theirs).faster(target)


def side_constraints():
    plain = pu_model(pm.pu_double_hinge, MID)
    normals = np.random.default_rng(0).normal(size=(10, MID[1]))
    free = plain()
    limits = normals @ pm.solve(free, "numpy").value(free.alpha) - 1  # each cuts off the plain optimum

    def constrained():
        model = plain()
        model.side = pm.VectorConstraint(normals @ pm.vector(model.alpha) <= limits)
        return model

    yield Comparison("DH-mid, ten side constraints", ours(constrained), "DH-mid", ours(plain)).within(1.5)


def _path(name, build, parameter, values):
    """A path, against the same solves without a start. Each side builds its model once."""

    def along():
        model = build()
        return pm.solve_path(model, model.component(parameter), values, "numpy")[-1].objective

    def cold():
        model = build()
        for value in values:
            model.component(parameter).set_value(value)
            objective = pm.solve(model, "numpy").objective
        return objective

    return Comparison(name, best_of(along), f"{len(values)} cold solves", best_of(cold)).within(0.5)


def lam_path():
    yield _path("DH-mid, `lam` path", pu_model(pm.pu_double_hinge, MID), "lam", np.geomspace(1e-2, 1e-4, 20))


def epsilon_path():
    table, y, epsilon = selection()
    build = partial(pm.psvm_selection_dual, table, y, epsilon=epsilon)
    yield _path("SELECT, `epsilon` path", build, "epsilon", np.geomspace(10 * epsilon, epsilon, 20))


def sparse():
    phi_p, phi_u = sparse_basis(100_000, 1_000, 0.01)
    for name, builder in (("double hinge", pm.pu_double_hinge), ("logistic", pm.pu_logistic)):
        used = peak_memory(partial(certified, partial(builder, phi_p, phi_u, prior=PRIOR, lam=LAM)))
        yield memory_row(f"sparse basis, {name}", used, "a dense `Φ_U`", 8 * np.prod(phi_u.shape), 0.25)


def tight():
    hinge = pm.pu_double_hinge
    cases = [("DH-small", hinge, SMALL), ("DH-mid", hinge, MID), ("LL", pm.pu_logistic, MID)]
    for name, builder, shape in (*cases, ("DH-large", hinge, LARGE), ("SQ", pm.pu_squared, LARGE)):
        build = pu_model(builder, shape)
        yield Comparison(f"{name}, `tol=1e-9`", ours(build, tol=1e-9), "`tol=1e-6`", ours(build)).within()


def lam_range():
    for name, builder in (("DH-mid", pm.pu_double_hinge), ("LL", pm.pu_logistic)):
        usual = ours(pu_model(builder, MID))
        for lam in ("1e-8", "1e4"):
            mine = ours(pu_model(builder, MID, lam=float(lam)))
            yield Comparison(f"{name}, `lam={lam}`", mine, name, usual).within()
