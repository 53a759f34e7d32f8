"""A grid search over ModelRegressor, as a multiple of building and solving the same models in a plain loop.

python -m benchmarks.grid_search
"""

import numpy as np
import pyomo.environ as pyo
from sklearn.model_selection import GridSearchCV, KFold

import pu_models as pm
from benchmarks.harness import best_of, hardware, table, table_row, verdict
from pu_models.estimators import ModelRegressor

SHAPES = [(200, 20), (2_000, 100), (20_000, 200)]
LAMS = [0.01, 0.1, 1.0]
FOLDS = KFold(5)
TARGET = 1.2


def lasso(X: np.ndarray, y: np.ndarray, lam: float = 0.1) -> pyo.ConcreteModel:
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    w = pm.array(m.w)
    m.objective = pm.Objective(expr=((X @ w + m.b - y) ** 2).mean() / 2 + lam * pm.norm(w, 1))
    return m


def search(X: np.ndarray, y: np.ndarray) -> GridSearchCV:
    return GridSearchCV(ModelRegressor(lasso), {"lam": LAMS}, cv=FOLDS, refit=False).fit(X, y)


def bare(X: np.ndarray, y: np.ndarray) -> list[float]:
    return [pm.solve(lasso(X[rows], y[rows], lam)).objective for lam in LAMS for rows, _ in FOLDS.split(X)]


def line(rows: int, columns: int) -> str:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = X[:, :10] @ random.normal(size=10) + random.normal(size=rows)
    ours, peer = best_of(lambda: search(X, y)).seconds, best_of(lambda: bare(X, y)).seconds
    figures = [f"{ours:.2f} s", f"{peer:.2f} s", f"{ours / peer:.2f}", verdict(ours <= TARGET * peer)]
    return table_row([f"{rows:,}×{columns}", *figures])


def main() -> None:
    print(table(["lasso", "grid search", "bare solves", "ratio", f"at most {TARGET}"]))
    for shape in SHAPES:
        print(line(*shape), flush=True)
    print(f"\n{hardware('scikit-learn')}")


if __name__ == "__main__":
    main()
