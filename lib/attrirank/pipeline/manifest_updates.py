"""Writes into a run what it was asked to do, and what each stage did."""

from collections import Counter

from attrirank.config.settings import Config
from attrirank.config.stages import Stage
from attrirank.logs import logger
from attrirank.pipeline.hardware_variants import record_variant
from attrirank.pipeline.measurements import MEASUREMENT_KEYS, StageMeasurements
from attrirank.pipeline.stages.base import Run
from attrirank.terminal.text import in_words, shares

_NOTES_SHOWN = 20
_LONGEST_VALUE = 60
_TIMING_KEYS = ("seconds", *MEASUREMENT_KEYS)


def record_settings(run: Run, requested: Config, first: Stage) -> None:
    """Store the `requested` settings, with `auto` as it is, and the models' revisions. List what has changed."""
    folder = run.folder
    record_variant(folder, run.config)
    stored = folder.settings()
    earlier = Config.parse(stored).model_dump() if stored else {}
    changes = [
        (name, earlier[name], value)
        for name, value in requested.model_dump().items()
        if earlier.get(name, value) != value
    ]
    for name, before, after in changes:
        logger.info("Setting %s: %s, where the run had %s", name, _shown(after), _shown(before))
    if changes:
        folder.reopen(first.name)  # each stage from here on must show that it fits the new settings
        folder.save()
    if changes or not earlier:
        folder.write_config(requested)
    folder.manifest["models"] |= {name: model.revision for name, model in run.models.items()}
    folder.save()


def record_stage(
    run: Run,
    stage: Stage,
    tables: list[str],
    counts: Counter[str],
    seconds: float | None,
    measurements: StageMeasurements,
) -> None:
    """Sum the receipts of `tables` into the manifest. With no `seconds` nothing was done, and its record stands."""
    receipts, stages = [shard.receipt for name in tables for shard in run.shards[name]], run.folder.manifest["stages"]
    summed: Counter[str] = Counter()
    for receipt in receipts:
        summed.update(receipt.counts)
    totals = {**summed, **counts}
    notes = list(dict.fromkeys(note for receipt in receipts for note in receipt.notes))
    if seconds is not None or not run.folder.is_finished(stage.name):
        if seconds is None:
            timings = {"seconds": 0.0} | {
                key: value for key, value in stages.get(stage.name, {}).items() if key in _TIMING_KEYS
            }
        else:
            timings = {"seconds": round(seconds, 1), **measurements.summarize(seconds)}
        stages[stage.name] = {
            "finished": True,
            **timings,
            "worker_seconds": round(sum(receipt.seconds for receipt in receipts), 1),
            "counts": totals,
            **shares(totals),
            "notes": notes,
        }
    run.folder.save()
    unchanged = "up to date" if receipts else "not needed"
    outcome = unchanged if seconds is None else f"{seconds:,.1f} s"
    lines = [f"{stage.name}: {outcome} ({in_words(totals)})" if in_words(totals) else f"{stage.name}: {outcome}"]
    lines += notes[:_NOTES_SHOWN]
    if len(notes) > _NOTES_SHOWN:
        lines.append("The manifest has more notes")
    logger.info("\n  ".join(lines))


def _shown(value: object) -> str:
    text = repr(list(value) if isinstance(value, tuple) else value)
    return text if len(text) <= _LONGEST_VALUE else f"…{text[-_LONGEST_VALUE:]}"
