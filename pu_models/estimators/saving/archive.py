"""Saving fitted estimators as a zip of JSON and NumPy arrays; see docs/reference/saved-format.md."""

import json
import math
import os
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

import pu_models as pm
from pu_models.tables.atomic import atomic_write

from ...problem import require_memory
from ...problem.errors import TooLargeError
from ..base import Unsaved, fitted_attributes
from ..psvm.predictors import PSVMClassifier, PSVMRegressor
from ..psvm.selector import PSVMSelector
from ..pu.classifier import PUClassifier
from ..svm.known_weights import attributes_of
from ..svm.warm_start import WarmStartSVC
from ..svm.weighted import WeightedSVC
from .completeness import require_complete
from .encoding import decode, decode_fields, encode, encode_fields
from .migration import from_version_1, from_version_2

FORMAT = "pu-models"
VERSION = 3
MANIFEST = "model.json"
KINDS = {
    kind.__name__: kind
    for kind in (PUClassifier, WeightedSVC, PSVMClassifier, PSVMRegressor, PSVMSelector, WarmStartSVC)
}
BY_ROW = ("oof_scores_", "review_pool_")  # They speak of the training rows one by one, and are left out.
# `save` does not compress, but users may zip a file anew. Up to this size, or this ratio, it may expand.
EXPANDED_BYTES, EXPANSION = 2**26, 100
# What the zip, JSON and NumPy readers, and the decoder, raise on damaged bytes.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError),
)


def save(estimator: Any, path: str | os.PathLike[str], keep_rows: bool = False) -> None:
    """Write a fitted estimator to a file that holds no code and opens in every later release.

    The file appears whole or not at all. Functions among the parameters are not kept: the loaded model
    predicts as before, and refuses to refit until they are set again. A kernel machine whose centres are
    training rows is refused, unless `keep_rows` is true.

    Examples
    --------
    >>> import tempfile
    >>> model = WeightedSVC(kernel="linear").fit([[0.0], [1.0]], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.pum")
    ...     load(f"{folder}/model.pum").predict([[0.9]]).tolist()
    ['yes']
    """
    if type(estimator) not in KINDS.values():
        raise TypeError(f"A {type(estimator).__name__} cannot be saved. Pass one of {', '.join(KINDS)}.")
    check_is_fitted(estimator)
    # A PUClassifier's centres are means, but for one of version 1, which has no count.
    if hasattr(estimator, "centers_") and getattr(estimator, "n_hidden_", None) is None and not keep_rows:
        raise pm.ModelError(
            f"This {type(estimator).__name__} holds {estimator.centers_.shape[0]:,} training rows, as the "
            "centres of its kernel. Pass keep_rows=True if whoever gets the file may see them, or fit with "
            "kernel='linear'."
        )
    parameters = {name: _savable(name, value) for name, value in estimator.get_params(False).items()}
    fitted = {name: value for name, value in fitted_attributes(estimator).items() if name not in BY_ROW}
    arrays: list[NDArray[Any]] = []
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": type(estimator).__name__,
        "parameters": encode_fields(parameters, arrays),
        "fitted": encode_fields(fitted, arrays),
        "arrays": len(arrays),
    }
    # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"arrays/{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _savable(name: str, value: Any) -> Any:
    """The parameter itself, data that does the same job, or a note that it was left out."""
    if name == "verbose" and callable(value):
        return False
    if name == "loss" and getattr(value, "value", None) is pm.losses.logistic.value:
        return "logistic"
    if name == "w0" and hasattr(value, "coef_"):
        value = attributes_of(value)
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        value = np.asarray(value)
    try:
        encode(value, [])
    except TypeError:
        return Unsaved("a function" if callable(value) else f"a {type(value).__name__}")
    return value


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote. Nothing in the file is run.

    Raises
    ------
    ValueError
        If the file is damaged or incomplete, is not a saved model, or has a later version of the format.
    """
    with open(path, "rb") as file:
        try:
            return _read(file)
        except _Refused as refusal:
            raise pm.ModelError(f"{os.fspath(path)} {refusal}") from None
        except TooLargeError:
            raise
        except DAMAGE as error:
            raise pm.ModelError(
                f"{os.fspath(path)} is truncated or damaged ({error}). Copy it again, or save the model anew."
            ) from error


class _Refused(Exception):
    """The file is sound, but not for this reader."""


def _read(file: BinaryIO) -> Any:
    foreign = _Refused("is not a pu-models file. Pass a file that save or --save wrote.")
    start = file.read(4)
    if not b"PK\x03\x04".startswith(start):
        raise foreign
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > max(EXPANDED_BYTES, EXPANSION * os.fstat(file.fileno()).st_size):
            raise ValueError(f"its members claim {size:,} bytes")
        require_memory(size, "The saved model", "Free some, or use a larger machine")
        if archive.testzip() is not None:
            raise ValueError("a checksum does not match")
        manifest = json.loads(archive.read(MANIFEST)) if MANIFEST in archive.namelist() else None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise foreign
        if manifest["version"] > VERSION:
            raise _Refused(
                f"has format version {manifest['version']}, newer than version {VERSION}, which this release "
                "reads. Upgrade pu-models."
            )
        if manifest["estimator"] not in KINDS:
            raise _Refused(f"holds a {manifest['estimator']}, which this release lacks. Upgrade pu-models.")
        arrays = [_read_array(archive, number) for number in range(manifest["arrays"])]
    parameters, fitted = (decode_fields(manifest[part], arrays) for part in ("parameters", "fitted"))
    if manifest["version"] == 1:
        from_version_1(manifest["estimator"], parameters, fitted, decode(manifest["attachment"], arrays))
    if manifest["version"] <= 2:
        from_version_2(manifest["estimator"], fitted)
    estimator: Any = KINDS[manifest["estimator"]](**parameters)
    require_complete(estimator, parameters, fitted)
    vars(estimator).update(fitted)
    return estimator


def _read_array(archive: zipfile.ZipFile, number: int) -> NDArray[Any]:
    with archive.open(f"arrays/{number}.npy") as member:
        # NumPy allocates what the header claims before it reads any data.
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{member.name} has an unknown header")
        shape, _, dtype = npy.read_array_header_1_0(member)
        held = archive.getinfo(member.name).file_size - member.tell()
        if math.prod(shape) * max(dtype.itemsize, 1) != held:
            raise ValueError(f"{member.name} claims the shape {shape}, but holds {held:,} bytes")
        member.seek(0)
        array: NDArray[Any] = npy.read_array(member, allow_pickle=False)
    return array
