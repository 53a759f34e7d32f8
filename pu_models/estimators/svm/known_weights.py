"""What a warm start knows beforehand, and how that is matched to new columns and classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pu_models as pm

from ...problem.arrays import Floats, Indices
from ...problem.inputs import as_floats
from ...tables.columns.preparation import is_as_given

ATTRIBUTES = ("coef_", "intercept_", "classes_", "feature_names_in_")


def attributes_of(model: Any) -> dict[str, Any]:
    """All that a warm start reads of a fitted model, as arrays. A saved file keeps this in its place."""
    if not hasattr(model, "coef_"):
        raise pm.ModelError("w0 has no coef_. Pass a fitted linear model inside a FrozenEstimator.")
    if not is_as_given(getattr(model, "preparation_", None)):
        raise pm.ModelError(
            "w0 was fitted on a table with text, dates or gaps, so its weights are not those of the columns. "
            "Fit it on numbers alone."
        )
    if len(getattr(model, "classes_", [])) > 2 and hasattr(model, "decision_function_shape"):
        raise pm.ModelError(
            "w0 has weights for each pair of classes, as SVC does. Pass a model with weights for each "
            "class, such as LinearSVC."
        )
    return {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}


@dataclass(frozen=True)
class KnownWeights:
    """A row of weights for each score, or None for zeros; from a model, also its intercepts and classes."""

    coef: Floats | None = None
    intercept: Floats | None = None
    classes: NDArray[Any] | None = None

    @classmethod
    def of(cls, w0: Any, names: Any) -> "KnownWeights":
        """From None, an array, a fitted model or a dict of its attributes, for columns of these `names`."""
        if w0 is None:
            return cls()
        if hasattr(w0, "axes") and names is not None:  # a Series or a DataFrame
            if list(w0.axes[-1]) != list(names) and set(w0.axes[-1]) == set(names):
                raise pm.ModelError("w0 names the columns of X in another order. Pass them in the same.")
        if not isinstance(w0, dict) and not hasattr(w0, "fit"):
            return cls(np.atleast_2d(as_floats("w0", w0)))
        model = w0 if isinstance(w0, dict) else attributes_of(w0)
        if names is not None and list(model.get("feature_names_in_", names)) != list(names):
            raise pm.ModelError("w0 was fitted on other columns than those of X. Pass the same, in order.")
        coef = np.atleast_2d(as_floats("w0.coef_", model.get("coef_")))
        intercept = np.broadcast_to(as_floats("w0.intercept_", model.get("intercept_", 0.0)), len(coef))
        return cls(coef, intercept, np.asarray(model["classes_"]) if "classes_" in model else None)

    def require_classes(self, classes: Any) -> None:
        """Raise if `classes` are given, and are not the known ones."""
        if classes is not None and np.unique(classes).tolist() != sorted(self._labels):
            raise pm.ModelError(
                f"classes is {np.unique(classes).tolist()}, but the earlier batches had {self._labels}. "
                "Pass the same, or call fit to start again."
            )

    def classes_for(self, y: NDArray[Any], given: Any) -> tuple[NDArray[Any], Indices]:
        """The classes of the new model, and each row's place among them.

        They are the known ones. Only a model of two classes may serve for two others, in order.
        """
        present, codes = np.unique(y, return_inverse=True)
        classes = present if given is None else np.unique(given)
        if self.classes is not None:
            unknown = [label for label in classes.tolist() if label not in self._labels]
            # 2 comes before 10, but "2" after "10".
            retyped = sorted(map(str, self._labels)) == sorted(map(str, classes.tolist()))
            turned = retyped and list(map(str, self._labels)) != list(map(str, classes.tolist()))
            if not unknown:
                classes = np.unique(self.classes)
            elif turned or not len(classes) == len(self.classes) == 2:
                raise pm.ModelError(f"w0 has no weights for the classes {unknown}. It knows {self._labels}.")
        places = {label: place for place, label in enumerate(classes.tolist())}
        if unknown := [label for label in present.tolist() if label not in places]:
            raise pm.ModelError(
                f"y has the classes {unknown}, which are not among {list(places)}. "
                "Pass all classes to the first call of partial_fit."
            )
        if len(classes) < 2:
            raise pm.ModelError(
                f"y has one class, {classes.tolist()[0]!r}. Pass rows of two or more, a fitted model as w0, "
                "or classes to partial_fit."
            )
        return classes, np.array([places[label] for label in present.tolist()])[codes]

    def for_classes(self, classes: NDArray[Any], columns: int) -> tuple[Floats, Floats | None]:
        """The weights, and the intercepts if they are known, with a row for each score of `classes`."""
        shape = (1 if len(classes) == 2 else len(classes), columns)
        coef = np.zeros(shape) if self.coef is None else self.coef
        if coef.shape != shape:
            raise pm.ModelError(
                f"w0 has shape {coef.shape}, but X has {columns} columns and there are {len(classes)} "
                f"classes. Pass weights of shape {shape}."
            )
        if self.classes is None or self.intercept is None or len(coef) == 1:
            return coef, self.intercept
        order = np.argsort(self.classes)
        return coef[order], self.intercept[order]

    @property
    def _labels(self) -> list[Any]:
        return [] if self.classes is None else list(self.classes.tolist())
