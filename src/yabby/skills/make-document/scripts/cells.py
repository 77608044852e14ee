"""Puts a value in a cell. Text is always stored as text: only {"formula": ...} makes a formula."""

import json
import math
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import sources
from openpyxl.cell import Cell

_MAX_CHARACTERS = 32_767
# With a leading zero or plus, or with eleven digits in a row, it is a code or a telephone number.
_NUMBER = re.compile(r"(-?)((?:NT|US|HK)?\$|[€£¥￥])?(0|[1-9]\d{0,9}|[1-9]\d{0,2}(?:,\d{3})+)(\.\d+)?(%?)", re.A)
_DATE = re.compile(r"(\d{4})[-/年](\d\d?)[-/月](\d\d?)日?(?:[T ](\d\d?):(\d\d)(?::(\d\d))?)?", re.A)


def read_json(source: Path) -> Any:
    try:
        return json.loads(sources.read_text(source))
    except json.JSONDecodeError as error:
        raise ValueError(f"{source} is not valid JSON: {error}.") from None


def put(cell: Cell, value: Any) -> None:
    """Store the value. A cell that has a number format keeps it, unless the value names another."""
    match value:
        case {"format": str(number_format), **rest}:
            put(cell, rest)
            cell.number_format = number_format
        case {"formula": str(formula)}:
            cell.value, cell.quotePrefix = f"={formula.strip().removeprefix('=')}", False
        case {"text": str() | int() | float() as text}:
            put_text(cell, str(text))
        case {"value": inner}:
            put(cell, inner)
        case None | "":
            cell.value = None
        case int() | float() if abs(value) < 1e15 and math.isfinite(value):
            cell.value = value
        case int() | float():
            put_text(cell, str(value))  # Excel keeps only 15 digits
        case str() if cell.number_format == "@":  # the owner has made it a text cell
            put_text(cell, value)
        case str() if typed := _typed(value.strip()):
            is_formatted = cell.number_format != "General"
            cell.value = typed[0]
            if not is_formatted:
                cell.number_format = typed[1]
        case str():
            put_text(cell, value)
        case _:
            raise ValueError(
                f'{cell.coordinate} must be a text, a number, null, {{"formula": ...}} or {{"text": ...}}.'
            )


def put_text(cell: Cell, text: str) -> None:
    if len(text) > _MAX_CHARACTERS:
        raise ValueError(f"{cell.coordinate} has more than the {_MAX_CHARACTERS:,} characters that a cell can hold.")
    cell.value = sources.without_controls(text)
    cell.data_type = "s"  # openpyxl takes text that begins with "=" for a formula
    if text.lstrip().startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True  # so that it stays text when someone edits the cell


def _typed(text: str) -> tuple[float | datetime, str] | None:
    """Return the number or the date that the text is, with a format that shows it as it was written."""
    if found := _NUMBER.fullmatch(text):
        sign, currency, whole, fraction, percent = found.groups("")
        if len(whole.replace(",", "") + fraction[1:]) > 15 and not fraction:
            return None
        number = float(sign + whole.replace(",", "") + fraction)
        digits = ("#,##0" if "," in whole else "0") + re.sub(r"\d", "0", fraction[:11])
        number_format = (f'"{currency}"' if currency else "") + digits + percent
        return number / 100 if percent else number, "General" if number_format == "0" else number_format
    if (found := _DATE.fullmatch(text)) and found[1] >= "1900":  # Excel has no earlier dates
        with suppress(ValueError):
            moment = datetime.fromisoformat("{}-{:0>2}-{:0>2} {:0>2}:{:0>2}:{:0>2}".format(*found.groups("0")))
            return moment, "yyyy-mm-dd" + (" hh:mm" if found[4] else "") + (":ss" if found[6] else "")
    return None
