"""Durations in ISO 8601, as pydantic spells them. Tuples need them without pydantic installed."""

import datetime as dt
import re
from decimal import Decimal

_NUMBER = r"(\d+(?:\.\d+)?)"
_PATTERN = re.compile(
    rf"([-+]?)P(?:{_NUMBER}Y)?(?:{_NUMBER}W)?(?:{_NUMBER}D)?"
    rf"(?:T(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?)?"
)
_SECONDS_IN = (365 * 86_400, 7 * 86_400, 86_400, 3600, 60, 1)


def format(span: dt.timedelta) -> str:
    length = abs(span)
    years, days = divmod(length.days, 365)
    hours, rest = divmod(length.seconds, 3600)
    minutes, seconds = divmod(rest, 60)
    fraction = f".{length.microseconds:06}".rstrip("0.")
    date = "".join(f"{n}{unit}" for n, unit in ((years, "Y"), (days, "D")) if n)
    time = "".join(f"{n}{unit}" for n, unit in ((hours, "H"), (minutes, "M")) if n)
    if seconds or fraction or not (date or time):
        time += f"{seconds}{fraction}S"
    return f"{'-' if span.days < 0 else ''}P{date}{'T' if time else ''}{time}"


def parse(text: str) -> dt.timedelta:
    match = _PATTERN.fullmatch(text)
    if match is None or not any(match.groups()[1:]):
        raise ValueError(f"{text!r} is not a duration")
    sign, *amounts = match.groups("0")
    seconds = sum(Decimal(n) * unit for n, unit in zip(amounts, _SECONDS_IN, strict=True))
    return dt.timedelta(microseconds=int(seconds * 10**6) * (-1 if sign == "-" else 1))
