"""The gradient of a validation loss in every row's weight, as a multiple of the solve that it follows.

python -m benchmarks.derivative
"""

import numpy as np
import pyomo.environ as pyo

import pu_models as pm
from benchmarks.harness import best_of, hardware, table, table_row, verdict
from benchmarks.speed.data import labelled_rows

ROWS, COLUMNS, HELD_OUT = 20_000, 200, 2_000
TARGET = 2


def classifier(loss, X, y):
    m = pyo.ConcreteModel()
    m.w, m.b, m.weights = pm.variables(COLUMNS), pyo.Var(), pm.ArrayParam(np.ones(len(y)))
    w = pm.array(m.w)
    m.objective = pm.Objective(expr=(m.weights * loss(y * (X @ w + m.b))).mean() + 1e-3 * pm.sum_squares(w))
    return m


def line(name, loss):
    X, y = labelled_rows(ROWS + HELD_OUT, COLUMNS)
    solve = best_of(lambda: pm.solve(classifier(loss, X[:ROWS], y[:ROWS])).objective).seconds
    result = pm.solve(m := classifier(loss, X[:ROWS], y[:ROWS]))
    validation = pm.softplus(-y[ROWS:] * (X[ROWS:] @ pm.array(m.w) + m.b)).mean()
    gradient = best_of(lambda: result.derivative(validation, m.weights).sum()).seconds
    figures = [f"{solve:.2f} s", f"{gradient:.2f} s", f"{gradient / solve:.2f}"]
    return table_row([name, *figures, verdict(gradient <= TARGET * solve)])


def main():
    print(table([f"{ROWS:,}×{COLUMNS}", "solve", "gradient", "ratio", f"at most {TARGET}"]))
    print(line("logistic", lambda z: pm.softplus(-z)), flush=True)
    print(line("SVM", lambda z: pm.pos(1 - z)))
    print(f"\n{hardware()}")


if __name__ == "__main__":
    main()
