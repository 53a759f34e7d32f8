"""Ten models that were written after all tuning, and sized by CVXPY's time alone."""

import numpy as np
import scipy.sparse as sp


def advert_scheduling(rng):
    clicks = np.outer(rng.random(200), rng.random(96)) * rng.uniform(0.5, 1, (200, 96))
    traffic, budgets, contracts = rng.uniform(20, 60, 96), rng.uniform(2, 12, 200), rng.uniform(0, 10, 200)

    def declare(f):
        shown = f.variable(clicks.shape, bounds=(0, None))
        revenue = f.sum(f.minimum(f.sum(f.times(clicks, shown), axis=1), budgets))
        return -revenue, f.sum(shown, axis=0) <= traffic, f.sum(shown, axis=1) >= contracts

    return declare


def traffic_equilibrium(rng):
    """Beckmann's potential, with delays that grow as the fourth power of a road's flow."""
    step, same = sp.diags_array([1.0, -1.0], offsets=[0, -1], shape=(14, 13)), sp.eye_array(14)
    one_way = sp.hstack([sp.kron(step, same), sp.kron(same, step)])
    roads = sp.csr_array(sp.hstack([one_way, -one_way]))
    times, trips = rng.uniform(1, 2, roads.shape[1]), -rng.random((196, 10)) / 30
    trips[rng.choice(196, 10, replace=False), np.arange(10)] -= trips.sum(axis=0)

    def declare(f):
        flows = f.variable((len(times), 10), bounds=(0, None))
        total = f.sum(flows, axis=1)
        return times @ (total + 0.03 * f.abs(total) ** 5), roads @ flows == trips

    return declare


def radiation_therapy(rng):
    voxels, angles = rng.uniform(-1, 1, (5000, 2)), np.repeat(np.linspace(0, np.pi, 10, endpoint=False), 30)
    across = voxels @ [np.cos(angles), np.sin(angles)] - np.tile(np.linspace(-0.6, 0.6, 30), 10)
    dose = sp.csr_array(np.maximum(1 - np.abs(across) / 0.06, 0))
    tumour, organ = np.linalg.norm(voxels, axis=1) < 0.4, np.linalg.norm(voxels - 0.45, axis=1) < 0.25

    def declare(f):
        beams = f.variable(300, bounds=(0, None))
        harm = f.sum_squares(f.pos(dose[~tumour] @ beams - 0.3)) + f.sum_squares(dose[tumour] @ beams - 1)
        return harm, dose[tumour] @ beams >= 0.9, f.sum_largest(dose[organ] @ beams, 30) <= 30 * 0.7

    return declare


def sensor_localisation(rng):
    """Biswas and Ye's relaxation. The first two rows of the Gram matrix hold the positions."""
    sensors, anchors = rng.random((50, 2)), rng.random((6, 2))
    vectors = np.block([[anchors, np.zeros((6, 50))], [np.zeros((50, 2)), np.eye(50)]])
    places = np.vstack([anchors, sensors])
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    i, j = np.nonzero(np.triu(distances < 0.35, 1))
    pairs, measured = vectors[i] - vectors[j], (distances[i, j] * rng.normal(1, 0.05, len(i))) ** 2

    def declare(f):
        gram = f.variable((52, 52), symmetric=True)
        misses = f.sum(f.times(pairs @ gram, pairs), axis=1) - measured
        return f.norm(misses, 1), gram[:2, :2] == np.eye(2), gram >> 0

    return declare


def distance_weighted_discrimination(rng):
    labels = np.repeat([1.0, -1.0], 100)
    X = rng.normal(size=(200, 600)) + labels[:, None] / 12

    def declare(f):
        w, b, slack = f.variable(600), f.variable(), f.variable(200, bounds=(0, None))
        return f.sum(f.inverse(f.times(labels, X @ w + b) + slack)) + f.sum(slack), f.norm(w) <= 1

    return declare


def hierarchical_interactions(rng):
    """Bien, Taylor and Tibshirani's lasso, in which a main effect bounds its interactions."""
    X = rng.normal(size=(200, 30))
    products = (X[:, :, None] * X[:, None]).reshape(200, -1)
    y = X[:, :4] @ [2, -2, 1, 1] + X[:, 0] * X[:, 1] - X[:, 2] * X[:, 3] + rng.normal(size=200)

    def declare(f):
        up, down, pairs = f.variable(30, bounds=(0, None)), f.variable(30, bounds=(0, None)), f.variable(900)
        fit = f.sum_squares(X @ (up - down) + products @ pairs - y) / 400
        sizes = f.sum(f.abs(pairs.reshape((30, 30), order="C")), axis=1)
        return fit + 0.1 * f.sum(up + down) + 0.05 * f.norm(pairs, 1), sizes <= up + down

    return declare


def hawkes_process(rng):
    times, kinds = np.sort(rng.uniform(0, 400, 8000)), rng.integers(20, size=8000)
    traces = np.zeros((8000, 20))
    for event in range(1, 8000):
        traces[event] = (traces[event - 1] + np.eye(20)[kinds[event - 1]]) * np.exp(
            times[event - 1] - times[event]
        )
    exposures = np.bincount(kinds, 1 - np.exp(times - 400))

    def declare(f):
        base, influence = f.variable(20, bounds=(0, None)), f.variable((20, 20), bounds=(0, None))
        rates = base[kinds] + f.sum(f.times(influence[kinds], traces), axis=1)
        return [(400 * f.sum(base) + f.sum(influence @ (exposures + 1)) - f.sum(f.log(rates))) / 100]

    return declare


def tensor_completion(rng):
    tensor = np.einsum("ir,jr,kr->ijk", *rng.normal(size=(3, 5, 2))).ravel()
    places, seen = np.arange(125).reshape(5, 5, 5), np.flatnonzero(rng.random(125) < 0.6)
    unfoldings = [np.moveaxis(places, axis, 0).reshape(5, -1) for axis in range(3)]

    def declare(f):
        x = f.variable(125)
        return [f.sum_squares(x[seen] - tensor[seen]) + sum(f.norm(x[own], "nuc") for own in unfoldings) / 10]

    return declare


def gate_sizing(rng):
    """A geometric program in the logarithms of the sizes. Each gate drives two of the next layer."""
    drivers = np.repeat(np.arange(1950), 2)
    driven = drivers // 50 * 50 + 50 + rng.integers(50, size=3900)
    loads = sp.csr_array((rng.uniform(0.5, 1.5, 3900), (drivers, np.arange(3900))), (2000, 3900))

    def declare(f):
        sizes, arrivals = f.variable(2000, bounds=(0, None)), f.variable(2000, bounds=(0, None))
        delays = loads @ f.exp(sizes[driven] - sizes[drivers]) + f.exp(-sizes)
        timing = arrivals[drivers] + delays[drivers] <= arrivals[driven]
        return f.max(arrivals + delays), timing, f.sum(f.exp(sizes)) <= 6000

    return declare


def fastest_lap(rng):
    """Verscheure's time-optimal speed along a path, in the squares of the speeds."""
    bends = np.convolve(rng.normal(size=5099), np.hanning(100), "valid") / 10

    def declare(f):
        squares = f.variable(5000, bounds=(0, 9))
        forces = f.stack([5 * f.diff(squares), f.times(bends[1:], squares[1:])])
        time = f.sum(f.inverse(f.sqrt(squares[1:]) + f.sqrt(squares[:-1]))) / 5
        return time, f.norm(forces, axis=0) <= 1, squares[0] == 1

    return declare


MODELS = (
    advert_scheduling,
    traffic_equilibrium,
    radiation_therapy,
    sensor_localisation,
    distance_weighted_discrimination,
    hierarchical_interactions,
    hawkes_process,
    tensor_completion,
    gate_sizing,
    fastest_lap,
)
