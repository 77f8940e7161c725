"""Brings a run of an earlier format version to the current one. No table is rewritten."""

from attrirank.config.presets import PAPER_RECIPE
from attrirank.config.run_layout import CONFIG, METRICS
from attrirank.config.stages import STAGES
from attrirank.evaluation.latency import latency
from attrirank.evaluation.summary import summarise
from attrirank.ingest.questions import READING_SETTINGS, has_reference
from attrirank.runs.active import use_index
from attrirank.runs.directory import RunFolder
from attrirank.runs.publishing import publish_checked, publish_unchecked
from attrirank.storage.shards import receipt_at

# Formats 1 to 3 knew that a table was whole by a count in its receipts, whose sum the manifest had.
_COUNTED = {"passages": "passages", "questions": "questions", "embeddings": "passages", "attributions": "answers"}
_COUNTED |= {"labels": "labels"}


def migrate(folder: RunFolder) -> None:
    """Change the manifest in memory, and leave the new settings and results in `folder.migrated`."""
    if stored := folder.settings():
        folder.migrated[CONFIG] = {"frozen_share": 0} | stored  # before format 5, a fit changed every weight
    if folder.manifest["format_version"] < 4:
        _to_format_4(folder)


def _to_format_4(folder: RunFolder) -> None:
    folder.manifest |= {"tables": {}, "in_use": {"rerankers": {}}}
    if stored := folder.settings():
        # Formats 1 and 2 name no recipe, and followed the paper's. No prompt of these formats showed sources.
        folder.migrated[CONFIG] = PAPER_RECIPE | {"show_sources": False} | stored
    if not folder.is_finished("ingest"):
        return
    _count_tables(folder)
    _describe_inputs(folder)
    config = folder.config()
    if folder.is_finished("index") and folder.manifest["tables"].keys() >= {"passages", "embeddings"}:
        use_index(folder, config, (None, None))  # those formats gave an encoder no prefixes
    for model in config.models if folder.is_finished("train") else ():
        if receipt := receipt_at(folder.reranker(config.short_name(model), None)):
            publish_unchecked(folder, config, model, receipt.fingerprint)
    if folder.is_finished("evaluate"):
        summary = summarise(folder.table("folds"), folder.table("evaluation"), folder.table("analyses"), config)
        summary |= latency(folder.shards("reranked"), folder.shards("generations"))
        folder.migrated[METRICS] = summary
        publish_checked(folder, config, summary)


def _count_tables(folder: RunFolder) -> None:
    for stage in (stage for stage in STAGES if folder.is_finished(stage.name)):
        counts = folder.manifest["stages"][stage.name]["counts"]
        for table in _COUNTED.keys() & stage.tables:
            shards, count = folder.shards(table), _COUNTED[table]
            if sum(shard.receipt.counts[count] for shard in shards) == counts.get(count, 0):
                folder.manifest["tables"][table] = len(shards)


def _describe_inputs(folder: RunFolder) -> None:
    answers = (answer for shard in folder.shards("questions") for answer in shard.read("answer")[0].to_pylist())
    counts = {"references": sum(map(has_reference, answers))}
    folder.manifest["stages"]["ingest"]["counts"] |= counts
    settings = folder.config().model_dump(include=set(READING_SETTINGS))
    folder.manifest["inputs"] = {"fingerprint": None, "settings": settings, "counts": counts}
