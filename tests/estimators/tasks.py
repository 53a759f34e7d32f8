"""Small tasks whose answers are known by construction."""

import numpy as np


def gaussians(positives=100, unlabelled=500, prior=0.3, shift=2.0, columns=3, seed=0):
    """Rows, PU labels and true labels. The class means lie `2·shift` standard deviations apart."""
    random = np.random.default_rng(seed)
    truth = np.r_[np.ones(positives, bool), np.arange(unlabelled) < round(prior * unlabelled)]
    X = random.normal(size=(len(truth), columns)) + np.where(truth, shift, -shift)[:, None] / np.sqrt(columns)
    order = random.permutation(len(truth))
    return X[order], (order < positives).astype(int), truth[order]


def ring(positives=100, unlabelled=500, seed=0):
    """Positives in a disc and negatives on a ring around it, which no line separates."""
    random = np.random.default_rng(seed)
    truth = np.r_[np.ones(positives, bool), np.arange(unlabelled) % 5 < 2]
    radius = np.where(truth, 0.5, 2.0) + random.normal(0, 0.2, len(truth))
    angle = random.uniform(0, 2 * np.pi, len(truth))
    X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return X, (np.arange(len(truth)) < positives).astype(int), truth


def three_classes(count=60, seed=0):
    y = np.array(["a", "b", "c"])[np.arange(count) % 3]
    return 4 * np.eye(3)[np.arange(count) % 3] + np.random.default_rng(seed).normal(0, 0.6, (count, 3)), y
