"""Writes the number of a list's item in letters or numerals."""

_ROMAN = [(1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl")]
_ROMAN += [(10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")]
_LARGEST = 3999


def written(count: int, style: str) -> str:
    """`style` is how the first item is written: "1", "01", "a", "A", "i" or "I"."""
    if style.lower() not in ("a", "i") or not 0 < count <= _LARGEST:
        return str(count).zfill(len(style))
    letters = _roman(count) if style.lower() == "i" else chr(ord("a") + (count - 1) % 26) * ((count + 25) // 26)
    return letters.upper() if style.isupper() else letters


def _roman(count: int) -> str:
    numeral = ""
    for value, letters in _ROMAN:
        times, count = divmod(count, value)
        numeral += letters * times
    return numeral
