"""A small customer table with a known truth, and ways to save it."""

import csv
import datetime
import io

import numpy as np
import openpyxl

HEADER = ["customer_id", "name", "age", "income", "balance", "region", "member", "joined", "bought"]
REGIONS = ["North", "South", "Île-de-France", "East, upper"]


def customers(count=160, seed=0):
    """Rows of text below HEADER, and who truly buys. Buyers are older and richer, and half are marked."""
    random = np.random.default_rng(seed)
    buys = np.arange(count) % 5 < 2
    rows = []
    for place, number in enumerate(random.permutation(10 * count)[:count]):
        rows.append(
            [
                f"{number:05d}",
                f"José Müller {place}",
                str(int(random.normal(35 + 22 * buys[place], 6))),
                f"{random.lognormal(10 + 1.2 * buys[place], 0.5):.2f}" if place % 40 != 7 else "",
                f"{random.normal(0, 900):.2f}",
                REGIONS[random.integers(4)],
                ["no", "yes"][random.integers(2)],
                str(datetime.date(2020, 1, 1) + datetime.timedelta(int(random.integers(900)))),
                "1" if place % 5 == 0 else "",
            ]
        )
    return rows, buys


ROWS, BUYS = customers()


def text(rows=ROWS, header=HEADER, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return out.getvalue()


def changed(change, *names, rows=ROWS):
    """The rows with `change` applied to each cell of the named columns."""
    places = [HEADER.index(name) for name in names]
    return [[change(cell) if place in places else cell for place, cell in enumerate(row)] for row in rows]


def typed(rows=ROWS):
    """The rows as a spreadsheet or a database holds them."""
    readers = [str, str, int, float, float, str, "yes".__eq__, datetime.date.fromisoformat, int]
    return [[read(cell) if cell else None for read, cell in zip(readers, row, strict=True)] for row in rows]


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def parsed(output):
    return list(csv.DictReader(io.StringIO(output, newline="")))
