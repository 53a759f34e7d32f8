"""From a file's bytes to its text: unpacking, and finding the encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib

import charset_normalizer

from .. import limits
from ..messages import InputError, Notes, quoted

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "cp950"]
_PACKERS = {b"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, b"\xfd7zXZ": lzma}
_STEP = 1 << 24  # bytes


def unpacked(data: bytes, name: str) -> bytes:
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


def find_encoding(data: bytes, given: str | None, name: str, notes: Notes) -> str:
    """An encoding in which all of ``data`` is text. A guess draws a warning that shows its effect."""
    marked = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)
    encoding = marked or given or _unmarked_utf16(data)
    if encoding is None:
        if len(re.findall(rb"[\x01-\x08\x0e-\x19]", data[:4096])) > 40:
            raise InputError(f"{name} is not a table. Give a CSV, TSV, Parquet or xlsx file.")
        if _first_fault(data, "utf-8") is not None and not _mostly_utf8(data):
            return _guess(data, name, notes)
        encoding = "utf-8"
    if (fault := _first_fault(data, encoding)) is not None:
        line = data.count(b"\n", 0, fault) + 1
        raise InputError(
            f"Line {line:,} of {name} is not {encoding} text. Name the file's encoding with --encoding "
            "(such as cp1252), or save it again as UTF-8."
        )
    return encoding


def _first_fault(data: bytes, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    for start in range(0, len(data), _STEP):
        try:
            decoder.decode(data[start : start + _STEP], final=start + _STEP >= len(data))
        except UnicodeError as error:
            return start + getattr(error, "start", 0)
    return None


def _unmarked_utf16(data: bytes) -> str | None:
    even, odd = data[0:2000:2], data[1:2000:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > len(high) / 2 and low.count(0) < len(low) / 10:
            return encoding
    return None


def _foreign_words(data: bytes) -> list[bytes]:
    """The first stretches of text that hold a byte outside ASCII."""
    words: list[bytes] = []
    for line in io.BytesIO(data):
        if not line.isascii():
            words += [word for word in re.split(rb'[,;\t"\r\n]', line) if not word.isascii()]
            if len(words) > 2000:
                break
    return words


def _mostly_utf8(data: bytes) -> bool:
    text = b" ".join(_foreign_words(data)).decode("utf-8", "replace")
    return sum(not letter.isascii() for letter in text) > 2 * text.count("\ufffd")


def _guess(data: bytes, name: str, notes: Notes) -> str:
    words = _foreign_words(data)
    sample = b"\n".join(words)
    # Latin scripts have an accent here and there; in the others, whole words lie outside ASCII.
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample)))
    if in_runs < len(re.findall(rb"[\x80-\xff]", sample)) / 3:
        candidates = ["cp1252", "cp1250"]
    else:
        matches = charset_normalizer.from_bytes(sample, cp_isolation=_OTHER_SCRIPTS)
        candidates = [match.encoding for match in matches]
    encoding = next((each for each in candidates if _first_fault(data, each) is None), None)
    if encoding is None:
        raise InputError(f"{name} is not UTF-8, and its encoding is unclear. Name it with --encoding.")
    notes.warnings.append(
        f"{name} is not UTF-8 and was read as {encoding}, which gives "
        f"{quoted(words[0].decode(encoding, 'replace'))}. If that looks wrong, pass --encoding."
    )
    return encoding
