import numpy as np
import openpyxl

NM = list(range(400, 701, 10))
NAMES = ("Grün 1", "black", "white")
REFLECTANCE = np.array(
    [np.linspace(0.1, 0.7, 31), np.full(31, 0.0075), np.linspace(0.6, 0.9, 31)]
).round(4)


def table(names=NAMES, values=REFLECTANCE, wavelengths=NM, cell="{:g}".format, title=str):
    body = ([name, *map(cell, row)] for name, row in zip(names, values, strict=True))
    return [["name", *map(title, wavelengths)], *body]


def turned(rows):
    return [list(column) for column in zip(*rows, strict=True)]


def save(path, rows, delimiter=",", encoding="utf-8", newline="\n"):
    path.write_bytes("".join(delimiter.join(row) + newline for row in rows).encode(encoding))
    return path


def save_workbook(path, number_format="General", **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cells in sheet.iter_rows(min_row=2, min_col=2):
            for cell in cells:
                cell.number_format = number_format
    book.save(path)
    return path
