"""Bound the gap in mean score between two groups with a constraint on the Pyomo model."""

import numpy as np
import pyomo.environ as pyo

import pu_models as pm
from pu_models.estimators import PUClassifier

BOUND = 0.1

# Skill decides who is positive. The second column is a noisy view of skill that also favours one group.
random = np.random.default_rng(0)
group = random.random(3000) < 0.5
skill = random.normal(size=3000) + 0.5 * group
truth = skill > 0.6
X = np.column_stack([skill, skill + 2 * group]) + random.normal(0, 0.3, (3000, 2))
y = truth & (random.random(3000) < 0.3)


def similar_scores(model, context):
    scores, member = context.scores(X[context.rows]), group[context.rows]
    gap = pm.total(scores, member / member.sum() - ~member / (~member).sum())
    model.fair = pyo.Constraint(expr=(-BOUND, gap, BOUND))


for name, constraints in [("free", None), ("bounded", similar_scores)]:
    classifier = PUClassifier(constraints=constraints, random_state=0).fit(X, y)
    scores = classifier.decision_function(X)
    gap = scores[group].mean() - scores[~group].mean()
    accuracy = np.mean(classifier.predict(X[~y]) == truth[~y])
    print(f"{name:8} gap in mean score {gap:.4f}   accuracy on the hidden labels {accuracy:.1%}")

assert abs(gap) <= BOUND + 1e-6
