"""Seeded random convex models over all atoms, for `tests.twins`. Each is feasible, and has one optimum.

``ours(random_model(seed))`` has the variables x0 (a vector) and x1 (a symmetric matrix), and Params as
offsets, weights, factors, sides and matrices.
"""

import numpy as np

SIZE, ORDER = 4, 3  # of every vector, and of the matrix
TILT = np.array([[2.0, 1, 0, 0], [1, 2, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]])

# Convex functions of a vector whose entries are at most 1 at the origin. Each gives a vector or a scalar.
OF_AFFINE = {
    "abs": lambda f, v: f.abs(v),
    "square": lambda f, v: v**2,
    "fourth power": lambda f, v: v**4 / 4,
    "absolute power": lambda f, v: f.abs(v) ** 1.5,
    "huber": lambda f, v: f.huber(v, 0.5),
    "entropy": lambda f, v: -f.entropy(v + 3),
    "kl_div": lambda f, v: f.kl_div(v + 3, v[::-1] + 2),
    "rel_entr": lambda f, v: f.rel_entr(v + 2, 3 - v[::-1]),
    "1-norm": lambda f, v: f.norm(v, 1),
    "2-norm": lambda f, v: f.norm(v),
    "3-norm": lambda f, v: f.norm(v, 3),
    "max norm": lambda f, v: f.norm(v, np.inf),
    "sum_squares": lambda f, v: f.sum_squares(v),
    "quad_form": lambda f, v: f.quad_form(TILT, v),
    "quad_over_lin": lambda f, v: f.quad_over_lin(v[1:], v[0] + 3),
    "slope": lambda f, v: f.dotsort(f.abs(v), [1.0, 0.5, 0.25]),
    "nuclear norm": lambda f, v: f.norm(f.stack([v[:2], v[2:]]), "nuc"),
    "spectral norm": lambda f, v: f.norm(f.stack([v[:2], v[2:]]), 2),
    "running sum": lambda f, v: f.abs(f.cumsum(v)),
}
# These also rise in each entry, and take one of up to 20 at the origin.
RISING = {
    "pos": lambda f, v: f.pos(v),
    "max": lambda f, v: f.max(v),
    "maximum": lambda f, v: f.maximum(v, v[::-1] / 2, 0.1),
    "minimum": lambda f, v: -f.minimum(-v, 0.2),
    "sum_largest": lambda f, v: f.sum_largest(v, 2) / 2,
    "dotsort": lambda f, v: f.dotsort(v, [0.6, 0.3, 0.1]),
    "running max": lambda f, v: f.running_max(v),
    "softplus": lambda f, v: f.softplus(v),
    "exp": lambda f, v: f.exp(v / 8),
    "logsumexp": lambda f, v: f.logsumexp(v),
    "logaddexp": lambda f, v: f.logaddexp(v, v[::-1] / 2),
    "running logsumexp": lambda f, v: f.running_logsumexp(v),
    "log": lambda f, v: -8 * f.log(2 - v / 16),
    "sqrt": lambda f, v: -8 * f.sqrt(2 - v / 16),
    "inverse": lambda f, v: 8 * f.inverse(2 - v / 16),
    "geo_mean": lambda f, v: -8 * f.geo_mean(2 - v / 16, [1, 2, 1, 4]),
    "cube": lambda f, v: f.pos(v / 4) ** 3,
    "norm of pos": lambda f, v: f.norm(f.pos(v)) / 2,
}
OF_MATRIX = {
    "log_det": lambda f, M: -f.log_det(M + 2 * np.eye(ORDER)),
    "lambda_max": lambda f, M: f.lambda_max(M),
    "lambda_min": lambda f, M: -f.lambda_min(M),
}
ATOMS = (*OF_AFFINE, *RISING, *OF_MATRIX)


def random_model(seed, atoms=ATOMS):
    """A model over some of the atoms, of which one must be among `OF_AFFINE` or `RISING`.

    The objective has ``atoms[seed % len(atoms)]``, so that a run of seeds meets them all.
    """

    def declare(f):
        rng = np.random.default_rng(seed)
        x, M = f.variable(3, bounds=(-2, [2, 3, None][seed % 3])), f.variable((ORDER, ORDER), symmetric=True)

        def sometimes_param(values):
            return f.param(values) if rng.random() < 0.4 else values

        def affine():
            A, B = rng.normal(size=(SIZE, 3)), rng.normal(size=(SIZE, ORDER))
            return sometimes_param(A) @ x / 2 + B @ M[0] / 4 + sometimes_param(rng.uniform(-1, 1, SIZE))

        def drawn(among):
            return rng.choice([name for name in atoms if name in among] or [None])

        def convex(name, depth):
            if name in OF_MATRIX:
                value = OF_MATRIX[name](f, M + np.diag(rng.uniform(-1, 1, ORDER)))
            elif name in OF_AFFINE:
                value = OF_AFFINE[name](f, affine())
            else:
                value = RISING[name](f, convex(drawn(ATOMS), depth - 1) / 2 if depth else affine())
            return f.times(sometimes_param(rng.uniform(0.2, 1, SIZE)), value) + affine() / 2

        cost = f.sum(convex(atoms[seed % len(atoms)], seed // len(atoms) % 3))
        cost += f.param(rng.uniform(0.5, 1)) * f.sum(convex(drawn(ATOMS), rng.integers(2)))
        cost += f.sum_squares(x - 2 * rng.normal(size=3)) + f.sum_squares(M - rng.normal(size=(ORDER, ORDER)))
        body, row = convex(drawn(ATOMS), rng.integers(2)), f.sum(convex(drawn(ATOMS), 0))
        rows = [
            body <= sometimes_param(f.at_zero(body) + rng.uniform(0.05, 0.5, SIZE)),
            row <= f.at_zero(row) + 0.2,
        ]
        if seed % 4 == 1:
            rows.append(x[0] + f.trace(M) == 0)
        if seed % 4 == 2 and "lambda_min" in atoms:
            rows.append(M >> -0.1 * np.eye(ORDER))
        return cost, *rows

    return declare
