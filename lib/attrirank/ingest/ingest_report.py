"""What a user must know to trust a corpus: what was read, and what was not."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby


@dataclass
class Account:
    """Of one reading of a corpus."""

    counts: Counter[str] = field(default_factory=Counter)
    _named: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def pass_over(self, file: object, reason: str) -> None:
        """A file was not read."""
        self.counts["files_passed_over"] += 1
        self._named[f"Passed over, as {reason}"].append(str(file))

    def note_scans(self, file: object, pages: list[int]) -> None:
        """Some of a file's pages have no text."""
        if pages:
            self.counts["scanned_pages"] += len(pages)
            heading = "Pages that are scans or pictures, whose words are not read without OCR"
            self._named[heading].append(f"{file}, {'pages' if pages[1:] else 'page'} {_ranges(pages)}")

    def note_doubt(self, file: object, doubt: str) -> None:
        """A document has numbers that could not all be followed."""
        if doubt:
            self.counts["numbering_not_understood"] += 1
            self._named["Documents whose numbering was not understood"].append(f"{file}: {doubt}")

    def lines(self, most: int | None = None) -> list[str]:
        """Each kind of finding with its files, or with the first `most` of them."""
        lines = []
        for heading, files in self._named.items():
            lines += [f"{heading}:", *(f"  {file}" for file in files[:most])]
            if most and len(files) > most:
                lines.append(f"  and {len(files) - most:,} more, which `attrirank ingest` names")
        return lines


def _ranges(pages: list[int]) -> str:
    runs = [[page for _, page in run] for _, run in groupby(enumerate(pages), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)
