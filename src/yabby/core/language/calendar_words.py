"""The names of months, weekdays and numbers that several modules read or write."""

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
CHINESE_DIGITS = "零一二三四五六七八九"
"""The characters for 0 to 9, in order."""
_ONE_TO_TWELVE = "one two three four five six seven eight nine ten eleven twelve"
_TEENS = "thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
ENGLISH_NUMBERS = {word: value for value, word in enumerate(f"{_ONE_TO_TWELVE} {_TEENS}".split(), 1)}


def in_chinese(number: int) -> str:
    """Return a number from 1 to 99 in Chinese numerals."""
    digits, (tens, ones) = ["", *CHINESE_DIGITS[1:]], divmod(number, 10)
    return (digits[tens] if tens > 1 else "") + ("十" if tens else "") + digits[ones]
