"""Arrow's many types, as the few that the columns are read from."""

import pyarrow as pa

from ..messages import InputError, quoted


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type of ``plain_cells``."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if kind in (pa.large_string(), pa.string_view(), pa.uuid()):
        return pa.string()
    if isinstance(kind, pa.BaseExtensionType):
        return plain_type(kind.storage_type)
    return pa.float32() if kind == pa.float16() else kind


def plain_cells(cells: pa.Array, name: str) -> pa.Array:
    """The cells of the column ``name``, with one type for all text, and no dictionary or extension."""
    if cells.type == pa.uuid():
        return pa.array([each and str(each) for each in cells.to_pylist()], pa.string())
    if isinstance(cells, pa.ExtensionArray):
        return plain_cells(cells.storage, name)
    if isinstance(cells, pa.DictionaryArray):
        return plain_cells(cells.dictionary, name).take(cells.indices)
    cells = cells.cast(plain_type(cells.type))
    if pa.types.is_string(cells.type):
        try:
            cells.validate(full=True)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"The column {quoted(name)} holds text that is not UTF-8. Export it again as UTF-8, "
                "or leave it out with --drop."
            ) from error
    return cells
