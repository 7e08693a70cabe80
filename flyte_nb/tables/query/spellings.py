"""Other ways in which the number or the time that someone searches for may be written."""

import re
from decimal import Decimal

_NUMBER = re.compile(r"-?(\d{1,30}\.?\d{0,30}|\.\d{1,30})(e[-+]?\d{1,2})?", re.ASCII)
_MOMENT = re.compile(r"([-\d]*\d)[ t](\d[-+:.\d]*)", re.ASCII)


def other_spellings(text: str) -> str | None:
    """A pattern for text in lower case, which Python and DuckDB read alike."""
    text = text.strip().lower()
    if moment := _MOMENT.fullmatch(text):
        return f"{re.escape(moment[1])}[ t]{re.escape(moment[2])}"
    if not (_NUMBER.fullmatch(text) and (number := Decimal(text))):
        return None
    if "e" not in text and -4 <= number.adjusted() < 16:  # which is shown without an exponent
        return None
    sign, digits, _ = number.normalize().as_tuple()
    first, *rest = map(str, digits)
    fraction = rf"\.{''.join(rest)}\d*" if rest else r"(\.\d*)?"
    scientific = f"{first}{fraction}e" + re.escape(f"{number.adjusted():+03}")
    positional = re.escape(f"{abs(number):f}")
    return rf"{'-' if sign else '(^|[^.0-9])'}({scientific}|{positional})($|\D)"
