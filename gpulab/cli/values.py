"""Values as they are typed after a flag."""

import re
from decimal import Decimal

import click


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def whole(text: str) -> int:
    """`1000000`, `1_000_000` or `1e6`."""
    plain = text.strip().replace("_", "")
    if not re.fullmatch(r"-?\d+(\.\d*)?(e\+?\d{1,2})?", plain, re.IGNORECASE) or (
        Decimal(plain) != int(Decimal(plain))
    ):
        raise ValueError(f"{text!r} is not a whole number.")
    return int(Decimal(plain))


def whole_or_auto(text: str) -> int | str:
    return "auto" if text.strip().lower() == "auto" else whole(text)


def real(text: str) -> float:
    """`2`, `-0.5` or `2e6`."""
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number, such as 2, -0.5 or 2e6.") from None


def number(text: str) -> float | complex:
    """`2`, `-0.5` or `1+2j`."""
    try:
        return complex(text) if "j" in text.lower() else float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number, such as 2, -0.5 or 1+2j.") from None
