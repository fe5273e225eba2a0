"""Numbers as people read them. Nothing short of all or none is rounded to all or none."""


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{rounded(100 * value, 0, 100)}%"


def decimal(value: float | None) -> str:
    return "n/a" if value is None else rounded(value, 2, 1)


def rounded(value: float, digits: int, whole: int) -> str:
    """With one digit more where that tells it from 0 or from `whole`, and failing that as a bound."""
    for places in (digits, digits + 1):
        if not 0 < value < whole - 1e-12 or 0 < round(value, places) < whole:
            return f"{value:.{places}f}"
    least = 10.0**-places
    return f"<{least:.{places}f}" if value < whole / 2 else f">{whole - least:.{places}f}"
