"""Numbers and lists as people read them. Nothing short of all or none is rounded to all or none."""


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{rounded(100 * value, 0, 100)}%"


def decimal(value: float | None) -> str:
    return "n/a" if value is None else rounded(value, 2, 1)


def signed(value: float | None) -> str:
    """For a difference."""
    return "n/a" if value is None else f"{value:+.3f}"


def rounded(value: float, digits: int, whole: int) -> str:
    """With one digit more where that tells it from 0 or from `whole`, and failing that as a bound."""
    for places in (digits, digits + 1):
        if not 0 < value < whole - 1e-12 or 0 < round(value, places) < whole:
            return f"{value:.{places}f}"
    least = 10.0**-places
    return f"<{least:.{places}f}" if value < whole / 2 else f">{whole - least:.{places}f}"


def percents_apart(first: float, second: float) -> tuple[str, str]:
    """For a value beside the threshold that it failed: with as many digits as tell the two apart."""
    pairs = ((rounded(100 * first, digits, 100), rounded(100 * second, digits, 100)) for digits in range(5))
    texts = next((pair for pair in pairs if pair[0] != pair[1]), None)
    return (f"{texts[0]}%", f"{texts[1]}%") if texts else (percent(first), percent(second))


def listing(names: list[str], link: str = "and") -> str:
    return f" {link} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
