"""Writes a model card into each re-ranker's folder."""

import json
import re
from pathlib import Path

from attrirank.config.run_layout import RECORD
from attrirank.config.settings import Config
from attrirank.evaluation.selection_reasons import verdict
from attrirank.evaluation.summary import Summary
from attrirank.hashing import fingerprint
from attrirank.labeling import get_label_source
from attrirank.models.served import Companion, attributor_notes
from attrirank.ranking.rankers import RERANKED
from attrirank.reporting.findings import COLUMNS, shown_results
from attrirank.reporting.pages import templates
from attrirank.runs.directory import RunFolder
from attrirank.storage.location import Location

CARD = "README.md"
_SEAL = re.compile(r"\n<!-- attrirank (\w+) -->\n\Z")


def write_cards(run: RunFolder, config: Config, summary: Summary, model: str) -> None:
    """A card travels with its model, so it names the inputs without their folders."""
    names = {"corpus": Path(config.corpus or config.questions).name, "questions": Path(config.questions).name}
    names |= {"model": _public(model), "start": _public(config.reranker), "verdict": verdict(summary, model)}
    facts = {"columns": COLUMNS, "results": shown_results(summary, model, RERANKED.name), "config": config}
    facts["label_source"] = get_label_source(config)
    facts["notes"] = _notes(model, run.manifest["models"].get(model)) if get_label_source(config).runs_model else []
    template = templates.get_template("model_card.md")
    fits = run.reranker(config.short_name(model), None).parent
    for record in (fits / name for name in fits.files() if name.endswith(f"/{RECORD}")):
        _replace(record.parent / CARD, template.render(names | facts, fit=json.loads(record.read_bytes())))


def is_our_card(content: bytes) -> bool:
    """Whether a card is as attrirank wrote it. Its last line is a hash of the rest."""
    text = content.decode(errors="replace")
    return bool((seal := _SEAL.search(text)) and seal[1] == fingerprint(text[: seal.start()]))


def _replace(card: Location, text: str) -> None:
    if card.exists() and not is_our_card(earlier := card.read_bytes()):
        card.move(card.parent / f"README-{fingerprint(earlier.hex())[:8]}.md")
    card.write_text(f"{text}\n<!-- attrirank {fingerprint(text)} -->\n")


def _notes(model: str, revision: str | None) -> list[str]:
    """Whether another model made the labels."""
    if not (companion := Companion.of(revision)):
        return []
    return [
        note.replace(companion.name, _public(companion.name)) for note in attributor_notes(_public(model), revision)
    ]


def _public(model: str) -> str:
    return Path(model).name if Path(model).is_absolute() else model
