"""Opening a table. A file's content decides how it is read, not its name."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from pathlib import Path

from .. import limits
from ..messages import InputError, Notes, listed, quoted
from ..table import Request, Table
from .delimited import read_delimited
from .parquet import is_parquet, read_parquet

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_PACKERS = {b"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, b"\xfd7zXZ": lzma}
_STEP = 1 << 24  # bytes


def open_table(path: Path, request: Request, notes: Notes) -> Table:
    """The table in a file or in a folder of Parquet files; the path ``-`` is standard input."""
    if str(path) == "-":
        return _from_bytes(sys.stdin.buffer.read(limits.TEXT_BYTES + 1), "standard input", request, notes)
    if not path.exists():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    if path.is_dir() or is_parquet(path):
        return read_parquet(path, notes)
    limits.check_bytes(path.stat().st_size, str(path))
    return _from_bytes(path.read_bytes(), str(path), request, notes)


def _from_bytes(data: bytes, name: str, request: Request, notes: Notes) -> Table:
    limits.check_bytes(len(data), name)
    data = _unpacked(data, name)
    if data.startswith(b"PK\x03\x04"):
        data = _out_of_archive(data, name)
    if data.startswith((b"PK\x03\x04", _OLD_WORKBOOK)):
        from .workbook import read_workbook  # its libraries are slow to import

        return read_workbook(data, name, request, notes)
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        raise InputError(
            f"{name} is Parquet, which cannot be read packed or from a pipe. Name the plain file."
        )
    if request.sheet is not None:
        raise InputError(f"{name} is a text file and has no sheets. Leave out --sheet.")
    return read_delimited(data, name, request, notes)


def _unpacked(data: bytes, name: str) -> bytes:
    """The content of gzip, bzip2 or xz data; other data as it is."""
    packed = io.BytesIO(data)
    module = next((module for magic, module in _PACKERS.items() if re.match(magic, data)), None)
    if module is None:
        return data
    content = io.BytesIO()
    try:
        with module.open(packed) as stream:
            while piece := stream.read(_STEP):
                content.write(piece)
                # The ratio so far foretells the whole, so an oversized file is refused at its start.
                foretold = content.tell() * len(data) / packed.tell()
                limits.check_bytes(foretold if foretold > 2 * limits.TEXT_BYTES else content.tell(), name)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Export or copy it again.") from error
    return content.getvalue()


def _out_of_archive(data: bytes, name: str) -> bytes:
    """The one file in a zip archive; a workbook, which is such an archive too, stays as it is."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limits.check_bytes(sum(member.file_size for member in archive.infolist()), name)
            members = [
                each for each in archive.namelist() if not each.endswith("/") and "__MACOSX" not in each
            ]
            if {"[Content_Types].xml", "mimetype"} & set(members):
                return data
            if len(members) != 1:
                raise InputError(f"{name} holds {listed(map(quoted, members))}. Unpack it and name one file.")
            return archive.read(members[0])
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError) as error:
        raise InputError(f"{name} is damaged or locked ({error}). Export or copy it again.") from error
