"""Bound the gap in mean score between two groups with a constraint on the Pyomo model."""

import numpy as np
import pyomo.environ as pyo
import sklearn
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
    """The context has this model's own rows: those of one fold, after the scaler."""
    member = context.groups
    gap = pm.total(context.scores(context.X), member / member.sum() - ~member / (~member).sum())
    model.fair = pyo.Constraint(expr=(-BOUND, gap, BOUND))


sklearn.set_config(enable_metadata_routing=True)  # so that groups reach the classifier in each fold
for name, constraints in [("free", None), ("bounded", similar_scores)]:
    pipeline = make_pipeline(
        StandardScaler(), PUClassifier(kernel="linear", constraints=constraints, random_state=0)
    )
    held_out = cross_val_predict(pipeline, X, y, cv=3, method="decision_function", params={"groups": group})
    accuracy = np.mean((held_out[~y] > 0) == truth[~y])
    scores = pipeline.fit(X, y, groups=group).decision_function(X)
    gap, new_gap = (each[group].mean() - each[~group].mean() for each in (scores, held_out))
    print(f"{name:8} gap {gap:.4f}, held out {new_gap:.4f}; accuracy on the hidden labels {accuracy:.1%}")

print(f"The risk changes by {pipeline[-1].multipliers_['fair']:.4f} for each unit added to the bound.")
assert abs(gap) <= BOUND + 1e-6
