"""Saves a copy of an Excel workbook with some cells changed."""

import argparse
import re
import sys
from pathlib import Path
from zipfile import BadZipFile

import cells
from openpyxl import load_workbook
from openpyxl.cell import MergedCell
from openpyxl.utils.exceptions import InvalidFileException


def change(original: Path, changes: Path, result: Path) -> None:
    if result.suffix.lower() != original.suffix.lower() or result.resolve() == original.resolve():
        raise ValueError(f"The result needs a new name that ends in {original.suffix}.")
    sheets = cells.read_json(changes)
    if not isinstance(sheets, dict) or not all(isinstance(each, dict) for each in sheets.values()):
        raise ValueError(f'{changes} must name sheets and cells, such as {{"Costs": {{"C2": 35}}}}.')
    book = load_workbook(original, rich_text=True, keep_vba=original.suffix.lower() == ".xlsm")
    for name, values in sheets.items():
        if name not in book:
            raise ValueError(f"There is no sheet {name}. The sheets are: {', '.join(book.sheetnames)}.")
        for address, value in values.items():
            if not re.fullmatch(r"[A-Za-z]{1,3}[1-9]\d*", address):
                raise ValueError(f"{address} is not the address of one cell, such as C2.")
            if isinstance(cell := book[name][address], MergedCell):
                raise ValueError(f"{address} is part of a merged cell. Change the one at its top left.")
            cells.put(cell, value)
    book.save(result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("original", "changes", "result"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    try:
        change(arguments.original, arguments.changes, arguments.result)
    except (BadZipFile, InvalidFileException):
        sys.exit(f"Nothing was changed. {arguments.original} is not an .xlsx file, or it needs a password.")
    except (ValueError, OSError) as error:
        sys.exit(f"Nothing was changed. {error}")
    print(f"Made {arguments.result}.")


if __name__ == "__main__":
    main()
