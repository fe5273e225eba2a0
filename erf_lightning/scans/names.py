"""A scan's name on a page. The folders above the one that was given are nobody else's business."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import PurePath, PurePosixPath


def relative_to(roots: Iterable[str]) -> Callable[[str], str]:
    """A function from a name that begins with one of `roots` to the rest of it.

    With several roots, each keeps as much of its own name as tells it from the others.
    """
    given = {PurePosixPath(PurePath(root).as_posix()) for root in roots}
    tails = Counter(root.parts[-count:] for root in given for count in range(1, len(root.parts) + 1))

    def shorten(name: str) -> str:
        path = PurePosixPath(name)
        # A folder's several scans are named folder#file.
        own = path.with_name(path.name.partition("#")[0] or path.name) if path.name else path
        root = next((place for place in (path, own, *path.parents) if place in given), None)
        if root is None:
            return path.name or name
        kept = next((n for n in range(1, len(root.parts) + 1) if tails[root.parts[-n:]] == 1), len(root.parts))
        if len(given) == 1 and root in path.parents:
            kept = 0
        return "/".join(path.parts[len(root.parts) - kept :]) or name

    return shorten
