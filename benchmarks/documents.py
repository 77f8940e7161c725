"""Measures how well documents are read, against the numbers that their publishers give.

A paragraph is found if a passage with its number holds its opening words. A numbered passage is false if the publisher
has no such number, if it lacks that paragraph's opening words, or if it holds those of another paragraph.
Files named in HELD_BACK were not looked at until the readers had been written.

--before names the lib folder of another checkout, whose ids and speed on the Strasbourg judgments are compared.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter, defaultdict
from copy import deepcopy
from pathlib import Path

from lxml import etree, html

from attrirank.ingest.corpus import CorpusReader

ROOT = Path(__file__).parents[1]
HELD_BACK = {f"test{number}" for number in (22, 36, 44, 50, 57, 67, 78, 82)}
HELD_BACK |= {"62018CJ0311", "62021CJ0300", "62022CJ0604"}
OPENING = 100  # letters
READ_ALL = """
import json, sys, time, pathlib
from attrirank.ingest.corpus import CorpusReader
for _ in range(2):  # the first reading loads the model that splits sentences
    started = time.process_time()
    rows = list(CorpusReader([pathlib.Path(sys.argv[1])]).passages())
print(json.dumps([time.process_time() - started, [[row["passage_id"], len(row["text"])] for row in rows]]))
"""


def letters(text):
    return re.sub(r"[\W\d_⁰¹²³⁴-⁹]", "", text)


def read(path):
    return list(CorpusReader([path]).passages())


def uk_paragraphs(path):
    """Each paragraph's number and opening, from the National Archives' XML."""
    root = etree.parse(path.with_suffix(".xml"))
    etree.strip_elements(root, "{*}authorialNote", with_tail=False)
    for paragraph in root.iter("{*}paragraph"):
        if paragraph.get("eId", "").startswith("para_"):
            number, *rest = paragraph
            lines = (letters("".join(p.itertext())) for part in rest for p in part.iter("{*}p", "{*}heading"))
            yield number.xpath("string()").strip(" .()[]"), next(filter(None, lines), "")[:OPENING]


def eu_paragraphs(path):
    for number in html.parse(path).xpath("//*[starts-with(@id, 'point')]"):
        text = number.xpath("ancestor::td[1]/following-sibling::td[1]//p")[0].text_content()
        yield number.get("id").removeprefix("point"), letters(text)[:OPENING]


def gdpr_paragraphs(path):
    """EUR-Lex gives ids to recitals, articles and their paragraphs. Definitions are cited as Article 4(1) to (26)."""
    for element in html.parse(path).xpath("//div[@id]"):
        name, texts = element.get("id"), [letters(p.text_content())[:OPENING] for p in element.iter("p")]
        if match := re.fullmatch(r"rct_(\d+)", name):
            yield f"recital {match[1]}", texts[1]
        elif match := re.fullmatch(r"0*(\d+)\.0*(\d+)", name):
            yield f"Article {match[1]}({match[2]})", texts[0]
        elif name == "art_4":
            for label, text in (row.findall("td") for row in element.xpath("table/tbody/tr")):
                yield f"Article 4{label.text_content().strip()}", letters(text.text_content())[:OPENING]
        elif re.fullmatch(r"art_\d+", name) and not element.xpath("div[starts-with(@id, '0')]"):
            yield f"Article {name[4:]}", texts[2]


def scored(path, paragraphs):
    """How many paragraphs there are and are found, and how many passages are numbered and are false."""
    paragraphs, rows = list(paragraphs), read(path)
    passages = [(row["pinpoint"] or row["paragraph"], letters(row["text"])) for row in rows if row["paragraph"]]
    under, own = defaultdict(str), defaultdict(list)
    for number, text in passages:
        under[number] += text
    for number, opening in paragraphs:
        own[number].append(opening)
    everything = letters("".join(row["text"] for row in rows))
    unique = [(number, text) for number, text in paragraphs if len(text) > 30 and everything.count(text) == 1]
    missed = [number for number, opening in paragraphs if number not in under or opening not in under[number]]
    false = [
        number
        for number, text in passages
        if not any(opening in under[number] for opening in own[number])
        or any(other != number and opening in text for other, opening in unique)
    ]
    if missed or false:
        print(f"{path.name}: missed {missed[:12]}, false {false[:12]}", file=sys.stderr)
    found = len(paragraphs) - len(missed)
    counts = Counter(files=1, paragraphs=len(paragraphs), found=found, numbered=len(passages), false=len(false))
    return counts, max(len(row["text"]) for row in rows)


def accuracy(data, with_held_back):
    print("| Documents | Files | Under their number | False numbers | Longest passage |\n|---|---|---|---|---|")
    for name, pattern, paragraphs in [
        ("UK judgments, DOCX", "uk-judgments/*.docx", uk_paragraphs),
        ("UK judgments, XML", "uk-judgments/*.xml", uk_paragraphs),
        ("Court of Justice, HTML", "eu-law/6*.html", eu_paragraphs),
        ("GDPR, HTML", "eu-law/gdpr.html", gdpr_paragraphs),
    ]:
        for is_held in (False, True) if with_held_back else (False,):
            files = [file for file in sorted(data.glob(pattern)) if (file.stem in HELD_BACK) == is_held]
            if scores := [scored(file, paragraphs(file)) for file in files]:
                total, longest = sum((counts for counts, _ in scores), Counter()), max(n for _, n in scores)
                print(
                    f"| {name}{', held back' * is_held} | {total['files']} | {total['found']:,} of "
                    f"{total['paragraphs']:,} | {total['false']} of {total['numbered']:,} | {longest:,} |"
                )


def against(data, before):
    """Each version's best of three runs, in turns."""
    runs = defaultdict(list)
    for lib in [before, ROOT / "lib"] * 3:
        command = [sys.executable, "-c", READ_ALL, data / "echr-judgments" / "txt"]
        runs[lib].append(json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(lib)})))
    (old_seconds, old), (seconds, new) = ((seconds, dict(rows)) for seconds, rows in map(min, runs.values()))
    added = new.keys() - old.keys()
    continued = sum(bool(re.search(r"#\d+-\d+$", name)) for name in added)
    print(f"\nStrasbourg: {len(old.keys() & new.keys()):,} of {len(old):,} ids are kept.")
    print(f"{continued} new ids continue a long paragraph, and {len(added) - continued} others are new.")
    print(f"The longest passage had {max(old.values()):,} characters, and has {max(new.values()):,}.")
    print(f"CPU seconds: {old_seconds:.2f} before, {seconds:.2f} now.")


def lengthened(source, target, times):
    """A document with its body repeated."""
    if source.suffix == ".pdf":
        import pypdfium2

        document = pypdfium2.PdfDocument.new()
        for _ in range(times):
            document.import_pages(pypdfium2.PdfDocument(source))
        document.save(target)
    elif source.suffix == ".docx":
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
            for name in old.namelist():
                new.writestr(
                    name, repeated(old.read(name), "body", times) if "/document.xml" in name[-13:] else old.read(name)
                )
    elif source.suffix == ".xml":
        target.write_bytes(repeated(source.read_bytes(), "decision", times))
    else:
        target.write_bytes(source.read_bytes().replace(b"</html>", b"").replace(b"</body>", b"") * times)


def repeated(xml, tag, times):
    root = etree.fromstring(xml)
    body = root.find(f".//{{*}}{tag}")
    body.extend([deepcopy(child) for _ in range(times - 1) for child in body])
    return etree.tostring(root)


def growth(data):
    print("\n| Document, doubled | CPU seconds | At ten times its size | Ratio |\n|---|---|---|---|")
    longest = max((data / "echr-judgments" / "txt").iterdir(), key=lambda file: file.stat().st_size)
    others = [
        "uk-judgments/test62.docx",
        "uk-judgments/test62.xml",
        "eu-law/gdpr.html",
        "us-pdfs/supreme-court-opinion.pdf",
    ]
    for source in [longest, *(data / name for name in others)]:
        seconds = defaultdict(list)
        with tempfile.TemporaryDirectory() as scratch:
            for times in (2, 20):  # numbers repeat in both, so both are split the same way
                lengthened(source, target := Path(scratch, f"{times}{source.suffix}"), times)
                for _ in range(2):
                    started = time.process_time()
                    read(target)
                    seconds[times].append(time.process_time() - started)
        one, ten = map(min, seconds.values())
        print(f"| {source.name} | {one:.2f} | {ten:.2f} | {ten / one:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the public data sets")
    parser.add_argument("--before", type=Path, help="another checkout's lib folder")
    parser.add_argument("--quick", action="store_true", help="only the accuracy, and not on the files held back")
    options = parser.parse_args()
    accuracy(options.data, not options.quick)
    if options.before:
        against(options.data, options.before)
    if not options.quick:
        growth(options.data)


if __name__ == "__main__":
    main()
