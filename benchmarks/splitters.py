"""Compares sentence splitters on legal text. Install the peers first: pip install nupunkt pysbd sentencex syntok

Where one paragraph of a judgment is joined to the next, a sentence ends. Inside a citation, none does.
"""

import random
import re
import sys
import time
from itertools import pairwise

import pypdfium2
from common import ROOT, parser, passages_in, print_table

from attrirank.text.sentences import sentences

sys.path.append(str(ROOT / "tests"))
from sentence_cases import CASES

STRASBOURG = re.compile(r"\(see [^()]+\)")
AMERICAN = re.compile(r"\d+ (?:[A-Z][A-Za-z]{0,4}\. ?)+(?:[23]d )?§* ?\d+|(?:[A-Z][a-z]{0,4}\. ){2,}\d+")


def splitters():
    import nupunkt
    import pysbd
    import sentencex
    from syntok import segmenter

    def with_syntok(text):
        return ["".join(map(str, tokens)) for paragraph in segmenter.analyze(text) for tokens in paragraph]

    return {
        "attrirank": sentences,
        "nupunkt": nupunkt.sentences,
        "pySBD": pysbd.Segmenter().segment,
        "sentencex": lambda text: sentencex.segment("en", text),
        "syntok": with_syntok,
    }


def ends(split, text):
    """Where each sentence ends in `text`."""
    found = [0]
    for sentence in filter(None, map(str.strip, split(text))):
        found.append(text.find(sentence[-20:], found[-1] + len(sentence) - len(sentence[-20:])) + len(sentence[-20:]))
    return found[1:]


def broken(split, texts, citation):
    """How many citations are split, of how many."""
    flags = []
    for text in texts:
        found = ends(split, text)
        flags += [any(match.start() < end < match.end() for end in found) for match in citation.finditer(text)]
    return f"{sum(flags)} of {len(flags):,}"


def main():
    data = parser(__doc__).parse_args().data
    paragraphs = [row["text"] for row in passages_in(data / "echr-cited" / "corpus.jsonl.xz")]
    joins = [(one, two) for one, two in pairwise(paragraphs) if one.endswith(".") and re.match(r"[A-Z][a-z]+ ", two)]
    joins = [(one[-200:], two[:200]) for one, two in random.Random(0).sample(joins, 3000)]
    strasbourg = random.Random(0).sample(list(filter(STRASBOURG.search, paragraphs)), 1000)
    opinion = pypdfium2.PdfDocument(data / "us-pdfs" / "supreme-court-opinion.pdf")
    american = [" ".join(page.get_textpage().get_text_range().split()) for page in opinion]
    rows = []
    for name, split in splitters().items():
        started = time.perf_counter()
        missed = sum(len(one) not in ends(split, f"{one} {two}") for one, two in joins)
        citations = broken(split, strasbourg, STRASBOURG), broken(split, american, AMERICAN)
        wrong = sum([part.strip() for part in split(" ".join(case))] != case for case in CASES)
        seconds = time.perf_counter() - started
        rows.append([name, f"{missed} of {len(joins):,}", *citations, f"{wrong} of {len(CASES)}", f"{seconds:.1f}"])
    print_table(["Splitter", "Ends missed", "ECHR citations cut", "US citations cut", "Hard cases", "Seconds"], rows)


if __name__ == "__main__":
    main()
