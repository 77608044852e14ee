"""Shows an Excel number as what its cell's format says it is: a date, a time, a percentage, money or a number."""

import re
from collections.abc import Callable
from datetime import datetime, time
from functools import partial

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from yabby.features.files.documents import sheets

Formatter = Callable[[float], str]

_EAST_ASIAN_DATES = {*range(27, 37), *range(50, 59)}  # built-in formats that openpyxl does not list
_CURRENCY = re.compile(r"\[\$([^\]-]+)|(?<!\[)((?:[A-Z]{1,2})?\$|[€£¥￥₹₩₽])")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')


def formatter(format_id: int, code: str | None, counts_from_1904: bool) -> Formatter:
    currency = _CURRENCY.search(re.sub(r"[_*].", "", code or ""))  # a built-in format's depends on the computer
    code = code or BUILTIN_FORMATS.get(format_id, "General")
    if is_timedelta_format(code):
        return lambda days: sheets.duration(days * 86_400)
    if is_date_format(code) or (format_id in _EAST_ASIAN_DATES and code == "General"):
        return partial(_date, MAC_EPOCH if counts_from_1904 else WINDOWS_EPOCH)
    if re.fullmatch("00+", code):  # such as a postcode
        return lambda value: sheets.number(value).zfill(len(code))
    if currency:
        return lambda value: f"{sheets.number(value)} {currency[1] or currency[2]}"
    return sheets.percentage if "%" in _LITERAL.sub("", code) else sheets.number


def _date(epoch: datetime, days: float) -> str:
    try:
        moment = from_excel(round(days * 86_400) / 86_400, epoch)
    except (OverflowError, ValueError):
        return sheets.number(days)
    if isinstance(moment, time):
        return moment.isoformat("seconds")
    return str(moment.isoformat(" ", "seconds")).removesuffix(" 00:00:00")
