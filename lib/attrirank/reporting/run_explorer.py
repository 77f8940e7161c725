"""The data behind the explorer of a run's report."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import inf

from attrirank.config.settings import Config
from attrirank.errors import InputError
from attrirank.evaluation.metrics import LABELS
from attrirank.evaluation.summary import Summary
from attrirank.ranking.rankers import SIMILARITY, arm_named, get_compared_rankers
from attrirank.reporting import gains
from attrirank.reporting.citations import cited_sentences
from attrirank.reporting.explorer import Entry, fitting, packed
from attrirank.reporting.findings import set_aside
from attrirank.reporting.orders import order_in_use
from attrirank.reporting.questions import QuestionReader
from attrirank.retrieval.passages import find_passages
from attrirank.runs.directory import RunFolder
from attrirank.schemas import passage_of


@dataclass(frozen=True)
class Explored:
    """The script's data, and how many questions it lists and holds in full."""

    data: str
    listed: int
    whole: int


def explore(run: RunFolder, config: Config, summary: Summary, wanted: Collection[str] = ()) -> Explored:
    """If not all questions fit, it holds the `wanted` ones, those that gained or lost most, and a seeded sample."""
    compared = {model: gains.first_comparison(summary, model) for model in config.models}
    arms, metrics = _arms(config, summary), gains.sorting_metrics(summary)
    shards = gains.listed_shards(run, config.seed, wanted)
    listed = gains.listed_questions(run, shards, metrics, arms)
    priorities = gains.priorities(listed, summary, arms, config.seed)
    if unknown := [name for name in wanted if name not in priorities]:
        raise InputError(f"The run has no question {unknown[0]}")
    priorities |= dict.fromkeys(wanted, inf)

    reader = QuestionReader(run, config, summary, list(map(arm_named, arms)))
    entries = _with_sources(run, fitting(entry for shard in shards for entry in reader.entries(shard, priorities)))
    for entry in entries:
        for answer in entry.details["answers"]:
            passages = [entry.passages[place] for place in answer.pop("passages")]
            answer["sentences"] = cited_sentences(answer["text"], passages)
    aside = set_aside(run)
    data = packed(
        [question | {"aside": aside[question["id"]]} if question["id"] in aside else question for question in listed],
        entries,
        arms=arms,
        attributed=SIMILARITY.name,
        metrics=[(metric, LABELS[metric].format(top_k=summary["top_k"])) for metric in metrics],
        models=[
            {"name": model, "label": config.short_name(model), "inUse": order_in_use(summary, model).name}
            | dict(zip(("order", "against"), compared[model], strict=True))
            for model in config.models
        ],
    )
    return Explored(data, len(listed), len(entries))


def _arms(config: Config, summary: Summary) -> list[str]:
    """Those that ran. Only the results can tell, since an earlier release had fewer for the same settings."""
    measured = [arm for means in summary["means"].values() for arm in means]
    compared = [arm for model in config.models for arm in gains.first_comparison(summary, model)]
    return list(
        dict.fromkeys([SIMILARITY.name, *(measured or [arm.name for arm in get_compared_rankers(config)]), *compared])
    )


def _with_sources(run: RunFolder, entries: list[Entry]) -> list[Entry]:
    """Only the table of passages knows each one's case and paragraph."""
    ids = {passage.id for entry in entries for passage in entry.passages}
    found = {row["passage_id"]: passage_of(row) for row in find_passages(run.shards("passages"), [], ids).to_pylist()}
    return [replace(entry, passages=[found.get(p.id, p) for p in entry.passages]) for entry in entries]
