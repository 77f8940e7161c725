"""Writes a run's report.html, its tables of results, and its re-rankers' model cards."""

from collections.abc import Collection

from attrirank.config.settings import Config
from attrirank.config.stages import STAGES
from attrirank.evaluation.latency import latency
from attrirank.evaluation.selection_reasons import verdict
from attrirank.models.served import attributor_notes
from attrirank.ranking.rankers import RERANKED, SIMILARITY
from attrirank.reporting import exports, findings, glossary, orders, plots
from attrirank.reporting.cards import write_cards
from attrirank.reporting.pages import page
from attrirank.reporting.run_explorer import explore
from attrirank.runs.directory import RunFolder
from attrirank.terminal.text import in_words

_HELPERS = {"findings": findings, "glossary": glossary, "orders": orders, "plots": plots}


def write_report(run: RunFolder, questions: Collection[str] = ()) -> None:
    """The explorer holds those `questions`, even if not all of the run's fit."""
    summary, config = run.summary(), run.config()
    text = page(
        "report",
        **_HELPERS,
        in_words=in_words,
        verdict=verdict,
        attributor_notes=attributor_notes,
        SIMILARITY=SIMILARITY,
        summary=summary,
        config=config,
        run=run,
        stages={name: run.manifest["stages"][name] for name in STAGES.names[:-1] if run.is_finished(name)},
        latencies={model: _latency(run, config, model) for model in config.models if summary["latency"]},
        explored=explore(run, config, summary, questions),
    )
    (run.path / "report.html").write_text(text)
    rows = [row for model in summary["means"] for row in findings.results(summary, model)]
    for suffix, form in (("csv", exports.as_csv), ("md", exports.as_markdown), ("tex", exports.as_latex)):
        (run.path / f"results.{suffix}").write_text(form(rows))
    for model in config.models:
        write_cards(run, config, summary, model)


def _latency(run: RunFolder, config: Config, model: str) -> float | None:
    """Re-ranking's share of one model's time to answer. The summary has only that of all models together."""
    reranked, generations = (
        [shard for shard in run.shards(table) if shard.path.name.rpartition("-")[0] == config.short_name(model)]
        for table in (RERANKED.rankings, "generations")
    )
    found = latency(reranked, generations)["latency"]
    return float(found["share"]) if found else None
