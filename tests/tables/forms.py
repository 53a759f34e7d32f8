"""The customer table as people and programs save it. Every form must read like the clean file."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import unicodedata
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq

from .samples import HEADER, ROWS, changed, text, typed, workbook

CLEAN = text()
LINES = CLEAN.splitlines(keepends=True)


def amounts(write, **dialect):
    return text(changed(lambda cell: cell and write(float(cell)), "income", "balance"), **dialect)


def european(thousands):
    return lambda value: f"{value:,.2f}".translate({ord(","): thousands, ord("."): ","})


def dates(form):
    return text(changed(lambda cell: datetime.date.fromisoformat(cell).strftime(form), "joined"))


def labels(mark, blank):
    return text(changed(lambda cell: mark if cell else blank, "bought"))


def gaps(spelling):
    return text(changed(lambda cell: cell or spelling, "income"))


def parquet(change=lambda table: table, **options):
    out = io.BytesIO()
    pq.write_table(change(pa.table(list(zip(*typed(), strict=True)), names=HEADER)), out, **options)
    return out.getvalue()


def zipped():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("export/customers.csv", CLEAN)
    return out.getvalue()


FORMS = {
    "tabs": text(delimiter="\t"),
    "semicolons": text(delimiter=";"),
    "pipes": text(delimiter="|"),
    "sep line": "sep=;\n" + text(delimiter=";"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "windows line ends": text(lineterminator="\r\n"),
    "old mac line ends": text(lineterminator="\r"),
    "no last line end": CLEAN.rstrip("\n"),
    "space after separator": "".join(
        ", ".join(f'"{cell}"' for cell in row) + "\n" for row in [HEADER, *ROWS]
    ),
    "separator ends each row": CLEAN.replace("\n", ",\n"),
    "separator ends only data rows": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "blank last cells left off": CLEAN.replace(",\n", "\n"),
    "line break in a cell": text(changed(lambda cell: cell.replace(" ", "\n", 1), "name")),
    "quote inside a cell": CLEAN.replace("José Müller 3,", '"José" Müller 3,'),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": text(delimiter="\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "title rows": "Customers, by region,,,,,,,\n,,,,,,,,\n" + CLEAN,
    "title that names the label": "Outcome:,bought\n# Exported 2024-01-31\n" + CLEAN,
    "group names above the header": "Who,Who,Facts,Facts,Facts,Facts,Facts,Facts,Outcome\n" + CLEAN,
    "units below the header": LINES[0] + ",,years,EUR,EUR,,,,\n" + "".join(LINES[1:]),
    "blank rows": "".join(LINES[:9]) + "\n  \n,,,,,,,,\n" + "".join(LINES[9:]) + "\n,,,,,,,,\n",
    "repeated header": "".join(LINES[:50] + LINES[:1] + LINES[50:]),
    "totals": CLEAN + "Total,,6900,8100000.5,120.25,,,,32\n",
    "subtotals": "".join(
        [
            *LINES[:9],
            "Subtotal,,400,90000.5,10,,,,2\n",
            *LINES[9:70],
            ",North Total,900,,5,,,,\n",
            *LINES[70:],
        ]
    ),
    "footnote": CLEAN + ",,,,,,,,\nSource: the shop,,,,,,,,\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "names in capitals": text(header=[name.upper() for name in HEADER]),
    "names as words": text(header=[f" {name.replace('_', ' ').title()} " for name in HEADER]),
    "columns reversed": text([row[::-1] for row in ROWS], HEADER[::-1]),
    "index column": text([[place, *row] for place, row in enumerate(ROWS)], ["", *HEADER]),
    "row names as R writes them": text([[place, *row] for place, row in enumerate(ROWS, 1)], delimiter="\t"),
    **{
        f"quoted row names between {each!r}": text(
            [[str(place), *row] for place, row in enumerate(ROWS, 1)], delimiter=each, quoting=csv.QUOTE_ALL
        )
        for each in ", "
    },
    "columns aligned by spaces": "".join(
        "|".join(cell.ljust(16) for cell in row) + "\n" for row in [HEADER, *ROWS]
    ),
    "constant column": text([[*row, "checked"] for row in ROWS], [*HEADER, "remarks"]),
    "values in other cases": text(changed(lambda cell: f" {cell.upper()}\xa0", "region", "member")),
    "true and false": text(changed({"yes": "TRUE", "no": "FALSE"}.get, "member")),
    "decimal commas": amounts(european(""), delimiter=";"),
    "decimal commas in quotes": amounts(european("")),
    "thousands points": amounts(european("."), delimiter=";"),
    "thousands spaces": amounts(european("\u202f"), delimiter=";"),
    "thousands commas": amounts("{:,.2f}".format),
    "thousands apostrophes": amounts(lambda value: f"{value:,.2f}".replace(",", "'")),
    "exponents": amounts("{:.9E}".format),
    "currency": amounts(lambda value: f"{'-' * (value < 0)}${abs(value):,.2f}"),
    "brackets for minus": amounts(lambda value: f"({-value})" if value < 0 else str(value)),
    "trailing minus": amounts(lambda value: f"{-value}-" if value < 0 else str(value)),
    "typographic minus": amounts(lambda value: str(value).replace("-", "−")),
    "whole numbers with a point": text(changed(lambda cell: cell and cell + ".0", "age", "bought")),
    **{f"gaps as {each}": gaps(each) for each in ["NA", "n/a", "NULL", "nan", "-", "?", "#N/A", "#DIV/0!"]},
    **{
        f"dates as {each}": dates(each)
        for each in [
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y%m%d",
            "%d-%b-%y",
            "%B %d, %Y",
            "%Y-%m-%dT00:00:00Z",
        ]
    },
    **{
        f"labels {mark} and {blank}": labels(mark, blank)
        for mark, blank in [
            ("1", "0"),
            ("+1", "-1"),
            (" Yes", "NO"),
            ("TRUE", "false"),
            ("x", ""),
            ("Y", "n/a"),
        ]
    },
    "parquet": parquet(),
    "parquet in small row groups": parquet(row_group_size=7),
    "parquet with a dictionary": parquet(
        lambda table: table.set_column(5, "region", table[5].dictionary_encode())
    ),
    "parquet with a list column": parquet(lambda table: table.append_column("tags", [[[1]] * len(ROWS)])),
    "xlsx": workbook(data=[HEADER, *typed()]),
    "xlsx with uncalculated totals": workbook(data=[HEADER, *typed(), ["Total", None, "=SUM(C2:C161)"]]),
    "xlsx of text": workbook(data=[HEADER, *ROWS]),
    "xlsx with decimal commas": workbook(
        data=[HEADER, *changed(lambda cell: cell.replace(".", ","), "income")]
    ),
    "xlsx with a title and a margin": workbook(
        data=[[], [None, "Q3"], *([None, *row] for row in [HEADER, *typed()])]
    ),
    "xlsx with notes first": workbook(notes=[["Read me"], ["a", "b"]], data=[HEADER, *typed()]),
}
