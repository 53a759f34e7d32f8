"""Files of earlier versions, brought up to the present one. Each then predicts as it did."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...tables.columns.preparation import Preparation
from ...tables.columns.style import Style

# Of version 1: zones' names were passed over, a stored duration lost the fractions of its seconds, and
# nothing tells whether the fitted column had strays.
_STYLE_1 = {"zone": None, "fractions": False, "mixed": True}


def from_version_1(kind: str, parameters: dict[str, Any], fitted: dict[str, Any], attachment: Any) -> None:
    """Add what version 1 lacked. Its `attachment` was the preparation of ``rank --save``."""
    fitted.setdefault("multipliers_", {})
    if kind != "PUClassifier":
        return
    parameters |= {"accept": None, "keep": None, "nonnegative": False}
    fitted |= dict.fromkeys(["preparation_", "feature_means_", "n_hidden_", "n_hidden_interval_"])
    fitted["assumed_prior_"] = fitted["prior_"]
    if attachment is not None:
        columns, conventions = attachment["columns"], attachment["conventions"]
        names = [each["name"] for each in columns]
        styles = {name: vars(Style(conventions.get(name))) | _STYLE_1 for name in names}
        plain = {"columns": columns, "styles": styles, "profiles": {}, "summaries": {}, "id": None}
        fitted["preparation_"] = Preparation.from_plain(plain)
        fitted["n_features_in_"], fitted["feature_names_in_"] = len(names), np.array(names, dtype=object)


def from_version_2(kind: str, fitted: dict[str, Any]) -> None:
    """Version 2 had no lifts, gave probabilities from the marks alone, and read ``<4`` as a blank."""
    if kind != "PUClassifier":
        return
    fitted |= {"level_": "marks", "lift_curve_": None, "marks_are_biased_": None}
    if fitted["kernel_"] == "rbf":
        fitted["linear_coef_"] = None
    if (preparation := fitted["preparation_"]) is not None:
        styles = {name: preparation.styles.get(name, Style()) for name in preparation.sources}
        styles = {name: replace(style, bounds=False) for name, style in styles.items()}
        fitted["preparation_"] = replace(preparation, styles=styles)
