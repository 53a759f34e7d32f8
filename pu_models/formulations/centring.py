"""The transform from a warm-start SVM to one centred on zero, with unit costs and a target for each row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..modeling import Objective, VectorConstraint, matmul, variables, vector
from ..modeling.compiler import compile_model
from ..modeling.components.substitution import EXPRESSION_TYPES, Substitution, switched_off_rows
from ..problem import Floats, ModelError, spread
from .arguments import Scores
from .warm_start import WarmStartData


@dataclass(frozen=True, eq=False)
class WarmStartTransform:
    """``model`` is the centred SVM. Solve it, and `restore` writes the solution into the original."""

    model: pyo.ConcreteModel
    _original: pyo.ConcreteModel
    _data: WarmStartData

    def restore(self) -> None:
        """Set ``w = w₀ + v/s`` and ``e = max(0, 1 − margin)``, and copy ``b`` and any added variables."""
        original, data = self._original, self._data
        v = np.array([entry.value for entry in self.model.v.values()], dtype=np.float64)
        if np.isnan(v).any():
            raise ModelError("The transformed model has no solution yet. Call pm.solve on its .model first.")
        for component in original.component_objects(pyo.Var):
            if component is not original.w and component is not original.e:
                name = component.getname(fully_qualified=True, relative_to=original)
                if (twin := self.model.find_component(name)) is not None:
                    component.set_values(
                        {index: twin[index].value for index in component}, skip_validation=True
                    )
        w = data.w0 + v / spread(data.s, len(v))
        b = (pyo.value(original.b, exception=False) or 0.0) if hasattr(original, "b") else 0.0
        e = np.maximum(0, 1 - data.y * (_product(data.X, w) + b))
        e[switched_off_rows(original.margin) or []] = 0
        for component, values in ((original.w, w), (original.e, e)):
            free = {index: value for index, value in enumerate(values.tolist()) if not component[index].fixed}
            component.set_values(free, skip_validation=True)


def warm_start_transform(model: pyo.ConcreteModel) -> WarmStartTransform:
    """Turn a model from `warm_start_svm` into an SVM centred on zero, in ``v``, ``b`` and ``o``.

    With ``v = s∘(w − w₀)``, ``k = √c`` (squared hinge) or ``c`` (hinge), and ``d = k∘(1 − y∘Xw₀)``::

        minimise  λ/2·‖v‖² + ½‖o‖²   or   λ‖v‖² + Σo with o ≥ 0     margin:  k∘y∘((X/s)v + b) ≥ d − o

    Added constraints, variables and bounds on ``w`` and ``b`` carry over, as does the pull of ``b`` toward
    ``b0``, and ``w`` stays as an expression of ``v``. An `ArrayParam` counts with its present values.
    The original does not change until ``restore()``. To Pyomo this is the
    transformation ``"pu.warm_start"``; the model from its ``create_using`` has ``restore()`` too.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pm.warm_start_svm([[1], [-1]], [1, -1], w0=[0.75], lam=8, weights=4)
    >>> transform = warm_start_transform(model)
    >>> result = pm.solve(transform.model)
    >>> transform.restore()
    >>> round(model.w[0].value, 6)
    0.875
    """
    _require_transformable(model)
    centred = model.clone()
    _centre(centred)
    return WarmStartTransform(centred, model, model._warm_start[0].frozen())


@pyo.TransformationFactory.register("pu.warm_start", doc="Centre a warm-start SVM on zero")
class _Transformation(pyo.Transformation):
    def _apply_to(self, model: pyo.ConcreteModel) -> None:
        _require_transformable(model)
        _centre(model)

    def _create_using(self, model: pyo.ConcreteModel) -> pyo.ConcreteModel:
        transform = warm_start_transform(model)
        transform.model.restore = transform.restore
        return transform.model


def _require_transformable(model: pyo.ConcreteModel) -> None:
    if not hasattr(model, "_warm_start"):
        raise ModelError("model is not a warm-start SVM. Pass one that pm.warm_start_svm built.")
    data, margin, objective = model._warm_start
    compile_model(model)  # to have its data and its edits checked
    slack_bounds = (None, None) if data.squared else (0, None)
    if model.component("margin") is not margin or switched_off_rows(margin) is None:
        raise _edited("'margin' has been replaced")
    if (
        model.component("objective") is None
        or model.objective.expr is not objective
        or not (model.objective.active and model.objective.is_minimizing())
    ):
        raise _edited("'objective' has been changed")
    if any(entry.fixed or entry.bounds != slack_bounds for entry in model.e.values()):
        raise _edited("'e' has been fixed or bounded")
    if not all(entry.is_continuous() or entry.fixed for entry in (*model.w.values(), *model.e.values())):
        raise ModelError("'w' or 'e' is integer, which centring would undo. Solve the model as it is.")
    for name in ("v", "o"):
        if hasattr(model, name):
            raise ModelError(
                f"The model has a component '{name}', and the transform needs that name. Rename it."
            )
    _rewrites(model, {})


def _edited(what: str) -> ModelError:
    return ModelError(
        f"{what}, and the transform carries over only edits on w, b and added variables. "
        "Solve the model as it is, or transform it first and then edit the result."
    )


def _rewrites(model: pyo.ConcreteModel, images: dict[int, Any]) -> list[Any]:
    """The user's components, in terms of the images of ``w``. Nothing changes until they are called."""
    rewrites = []
    for component in model.component_objects(EXPRESSION_TYPES):
        if component is not model.margin and component is not model.objective:

            def image(variable: Any, name: str = component.name) -> Any:
                if variable.parent_component() is model.e:
                    raise _edited(f"'{name}' refers to 'e'")
                return images.get(id(variable), variable)

            rewrites.append(Substitution(image).rewritten(component))
    return rewrites


def _centre(model: pyo.ConcreteModel) -> None:
    data: WarmStartData = model._warm_start[0].frozen()
    b, switched_off = model.component("b"), switched_off_rows(model.margin) or []
    model.v = variables(len(data.w0))
    images = {}
    scales = spread(data.s, len(data.w0)).tolist()
    for w, v, w0, s in zip(model.w.values(), model.v.values(), data.w0.tolist(), scales, strict=True):
        images[id(w)] = w0 + v / s
        v.bounds = tuple(None if bound is None else s * (bound - w0) for bound in (w.lower, w.upper))
        if w.fixed:
            v.fix(s * (w.value - w0), skip_validation=True)
    for install in _rewrites(model, images):
        install()
    for name in ("w", "e", "margin", "objective", "_warm_start"):
        delattr(model, name)
    if b is not None:  # declared again, so that the order is v, b, o
        model.del_component(b)
        model.b = b

    k = np.sqrt(data.c) if data.squared else data.c
    d = k * (1 - data.y * _product(data.X, data.w0))
    model.o = data.slacks()
    v, o = vector(model.v), vector(model.o)
    model.w = pyo.Expression(range(len(v)), initialize=dict(enumerate(images.values())))
    model.scores = Scores(v / data.s + data.w0, 0 if b is None else b)
    shift = matmul(data.X, v / data.s, name="X") + (0 if b is None else b)
    model.margin = VectorConstraint(k * data.y * shift >= d - o)
    for row in switched_off:
        model.margin[row].deactivate()
    model.objective = Objective(expr=data.objective(model.lam, v, b, o, 1.0))


def _product(X: Any, w: Floats) -> Floats:
    return np.asarray(X @ w, dtype=np.float64)
