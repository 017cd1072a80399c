"""Users' text, made safe to show. Names come from files, so they may hold anything."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Escape control characters, so that a name cannot drive the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def spreadsheet_cell(text: str) -> str:
    """Quote text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items, for a message."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def aligned(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    """Lay rows out in columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    return "\n".join(indent + line for line in lines)
