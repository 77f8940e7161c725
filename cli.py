#!/usr/bin/env python
"""The attrirank command: it parses, calls and prints. Each command imports what it needs, so that help is instant."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from attrirank import InputError
from attrirank.commands.exits import command

if TYPE_CHECKING:
    from rayjobs.cluster.client import Cluster

TRAIN, AUDIT, CLUSTER = "Train a re-ranker, and use it", "Audit answers", "Run on a cluster"

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

cluster = typer.Typer(help="A local head with Ray's Jobs API, to submit to.", no_args_is_help=True)
app.add_typer(cluster, name="cluster", rich_help_panel=CLUSTER)

ConfigFile = Annotated[Path | None, typer.Argument(help="A TOML file, as init writes.")]
Out = Annotated[str, typer.Option(metavar="RUN", help="The run's folder, or s3:// or gs://. Running again resumes it.")]
Corpus = Annotated[str | None, typer.Option(metavar="PATH", help="The passages.")]
CorpusOfIds = Annotated[Path | None, typer.Option(help="The passages, if the file gives only their ids.")]
Questions = Annotated[str | None, typer.Option(metavar="PATH", help="The questions.")]
Models = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A language model. Repeatable.")]
Limit = Annotated[int | None, typer.Option(min=0, help="Use only the first questions. 0 uses all.")]
Preset = Annotated[
    str | None, typer.Option(metavar="cpu|paper-small|paper", help="Settings to start from. By default, cpu.")
]
Goal = Annotated[str, typer.Option(metavar="reranker|attributions|study", help="Do only what this needs.")]
Until = Annotated[str | None, typer.Option(metavar="STAGE", help="Stop after this stage.")]
Only = Annotated[str | None, typer.Option(metavar="STAGE", help="Run this stage alone.")]
Assignments = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any setting. Repeatable.")]
RunPath = Annotated[str, typer.Argument(metavar="RUN", help="A run's folder.")]
RunModel = Annotated[str | None, typer.Option(metavar="NAME", help="One of the run's models. By default, the first.")]
Order = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="reranked, untrained, blended, similarity, dense, bm25, hybrid, or the one that the run chose.",
    ),
]
RerankerDtype = Annotated[str, typer.Option(metavar="float32|bfloat16|int8|auto", help="All but float32 round.")]
Address = Annotated[str | None, typer.Option(metavar="URL", help="A cluster's dashboard. By default, the local head.")]
Job = Annotated[str, typer.Argument(help="The id that submit printed.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"attrirank {version('attrirank')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        typer.Option(case_sensitive=False, help="The least severe messages to print. RUN/logs/ always has info."),
    ] = "info",
) -> None:
    """Train a re-ranker on what a language model relies on, audit cited answers, and do both on a cluster."""
    from attrirank.logs import set_log_level

    set_log_level(log_level)


@app.command(rich_help_panel=TRAIN)
def demo(out: Out = "runs/demo") -> None:
    """Run the whole pipeline on a small fictional example, and audit one answer."""
    from importlib.resources import files

    from attrirank.commands.audit import show_example

    print("The example's court, cases and questions are fictional, and model-written.", file=sys.stderr)
    example = Path(str(files("attrirank") / "example"))
    run(out, example / "demo.toml")
    show_example(example / "answers.jsonl", out)


@app.command(rich_help_panel=TRAIN)
def init(preset: Preset = None) -> None:
    """Write attrirank.toml, with every setting explained."""
    from attrirank.config.files import config_text, load_config

    file = Path("attrirank.toml")
    if file.exists():
        raise InputError(f"{file} exists already. Move it away to start again.")
    file.write_text(config_text(load_config(preset=preset)), encoding="utf-8")
    print(file)


@app.command(rich_help_panel=TRAIN)
def plan(
    config: ConfigFile = None,
    corpus: Corpus = None,
    questions: Questions = None,
    model: Models = None,
    limit: Limit = None,
    preset: Preset = None,
    goal: Goal = "study",
    until: Until = None,
    only: Only = None,
    assignments: Assignments = None,
    out: Annotated[str, typer.Option(metavar="RUN", help="A run whose settings to start from.")] = "",
) -> None:
    """Check the inputs and resources of a run, and estimate its tokens and time. Writes nothing."""
    from attrirank.commands.plan import print_plan
    from attrirank.pipeline.request import Request
    from rayjobs.execution.executor import RayExecutor

    settings = _settings(assignments, corpus=corpus, questions=questions, models=model, limit=limit)
    print_plan(Request.of(out, config, preset, settings, goal, until, only), RayExecutor())


@app.command(rich_help_panel=TRAIN)
def run(
    out: Out,
    config: ConfigFile = None,
    corpus: Corpus = None,
    questions: Questions = None,
    model: Models = None,
    limit: Limit = None,
    preset: Preset = None,
    goal: Goal = "study",
    until: Until = None,
    only: Only = None,
    assignments: Assignments = None,
) -> None:
    """Run a goal's stages.

    A study has: ingest, index, retrieve, generate, attribute, train, rerank, answer, evaluate, report.
    The goal reranker leaves out answer. The goal attributions ends with attribute, locate, audit.
    """
    from attrirank.commands.outcome import show_outcome
    from attrirank.pipeline.request import Request
    from attrirank.pipeline.runner import run_pipeline
    from rayjobs.execution.executor import RayExecutor

    settings = _settings(assignments, corpus=corpus, questions=questions, models=model, limit=limit)
    request = Request.of(out, config, preset, settings, goal, until, only)
    show_outcome(run_pipeline(request, RayExecutor()), request)


@app.command(rich_help_panel=TRAIN)
def train(
    out: Out,
    config: ConfigFile = None,
    corpus: Corpus = None,
    questions: Questions = None,
    model: Models = None,
    limit: Limit = None,
    preset: Preset = None,
    until: Until = None,
    only: Only = None,
    assignments: Assignments = None,
) -> None:
    """Train a re-ranker and check it, with no other work. The same as run --goal reranker."""
    run(out, config, corpus, questions, model, limit, preset, "reranker", until, only, assignments)


@app.command(rich_help_panel=AUDIT)
def audit(
    file: Annotated[Path, typer.Argument(help="JSONL with id, question, passages and answer; or a run's folder.")],
    out: Annotated[Path, typer.Option(help="The JSONL file to write, a line a sentence.")],
    html: Annotated[Path | None, typer.Option(help="Also write a page to read the audit in.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Also measure this model's reliance.")] = None,
    corpus: CorpusOfIds = None,
    assignments: Assignments = None,
) -> None:
    """Check each sentence of any system's answers against its passages. Starts no Ray."""
    from attrirank.commands.audit import audit_file

    audit_file(file, out, html, model, _settings(assignments), corpus)
    print(*filter(None, [out, html]), sep="\n")


@app.command(rich_help_panel=AUDIT)
def attribute(
    file: Annotated[Path, typer.Argument(help="JSONL with id, question, passages and, if you have it, answer.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="A language model's name or folder.")],
    out: Annotated[Path, typer.Option(help="The JSONL file to write, a line a passage.")],
    method: Annotated[str, typer.Option(metavar="clime|loo|masked", help="The estimator.")] = "clime",
    dtype: Annotated[str | None, typer.Option(metavar="float32|bfloat16", help="By default, by hardware.")] = None,
    engine: Annotated[str | None, typer.Option(metavar="torch|vllm|openai", help="By default, by hardware.")] = None,
    trace: Annotated[Path | None, typer.Option(help="Also write the token ids that were scored.")] = None,
    corpus: CorpusOfIds = None,
    assignments: Assignments = None,
) -> None:
    """Score how much each answer relies on each of its passages. Starts no Ray."""
    from attrirank.commands.attribute import attribute_file
    from attrirank.config.settings import ModelSettings

    settings = _settings(assignments, method=method, dtype=dtype, engine=engine)
    attribute_file(file, model, ModelSettings.parse(settings), out, trace, corpus)
    print(out)


@app.command(rich_help_panel=AUDIT)
def evaluate(
    answers: Annotated[Path, typer.Argument(help="JSONL with question_id, answer and passages.")],
    questions: Annotated[
        str | None, typer.Option(metavar="PATH", help="The questions, if the answers' file does not hold them.")
    ] = None,
    corpus: Corpus = None,
    metric: Annotated[list[str] | None, typer.Option(metavar="NAME", help="By default, all. Repeatable.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each metric's mean as JSON.")] = False,
    preset: Preset = None,
    assignments: Assignments = None,
) -> None:
    """Score any system's answers. Starts no Ray."""
    from attrirank.commands.evaluate import evaluate_file, print_evaluation
    from attrirank.config.files import load_config

    settings = _settings(assignments, corpus=corpus, questions=questions, metrics=metric)
    config = load_config(None, preset, settings)
    print_evaluation(evaluate_file(answers, config), config.metrics, as_json=as_json)


@app.command(rich_help_panel=CLUSTER)
def submit(
    out: Out,
    config: ConfigFile = None,
    corpus: Corpus = None,
    questions: Questions = None,
    model: Models = None,
    limit: Limit = None,
    preset: Preset = None,
    goal: Goal = "study",
    until: Until = None,
    only: Only = None,
    assignments: Assignments = None,
    address: Address = None,
) -> None:
    """Start a run on a cluster, and print its job's id."""
    from attrirank.pipeline.request import Request

    settings = _settings(assignments, corpus=corpus, questions=questions, models=model, limit=limit)
    request = Request.of(out, config, preset, settings, goal, until, only)
    print(_cluster(address).submit(request))


@app.command(rich_help_panel=CLUSTER)
def jobs(address: Address = None) -> None:
    """List a cluster's jobs."""
    from attrirank.reporting.console import print_table

    print_table(["Job", "State", "Started", "Run"], _cluster(address).jobs())


@app.command(rich_help_panel=CLUSTER)
def status(
    target: Annotated[str, typer.Argument(metavar="RUN|JOB", help="A run's folder, or the id that submit printed.")],
    address: Address = None,
) -> None:
    """Show a run's or a job's stages, with the rate and the time left, and its failures."""
    from attrirank.terminal.text import printable

    if address or re.fullmatch(r"attrirank-\d{8}-\d{6}-\w{4}", target):
        lines = _cluster(address).status(target)
    else:
        from attrirank.commands.status import describe_run

        lines = describe_run(target)
    print(printable("\n".join(lines)))


@app.command(rich_help_panel=CLUSTER)
def logs(
    job: Job,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the job ends.")] = False,
    address: Address = None,
) -> None:
    """Print a job's log."""
    from attrirank.terminal.text import printable

    for text in _cluster(address).logs(job, follow=follow):
        print(printable(text), end="", flush=True)


@app.command(rich_help_panel=CLUSTER)
def stop(job: Job, address: Address = None) -> None:
    """Stop a job. Submitting its run again resumes it."""
    print(f"{job}: {_cluster(address).stop(job)}")


@app.command(rich_help_panel=CLUSTER)
def collect(
    job: Job,
    out: Annotated[Path, typer.Option(help="A new folder, or one that this run was collected into.")],
    wait: Annotated[bool, typer.Option("--wait", help="First wait for the job to end.")] = False,
    address: Address = None,
) -> None:
    """Bring a job's re-rankers, tables and report here, and check their checksums."""
    _cluster(address).collect(job, out, wait=wait)
    print(out)


@cluster.command()
def up(
    cpus: Annotated[int | None, typer.Option(min=0, help="By default, all.")] = None,
    gpus: Annotated[int | None, typer.Option(min=0, help="By default, all.")] = None,
) -> None:
    """Start the head on loopback, with a token, and print its URL."""
    from rayjobs.cluster.head import start_head

    print(start_head(cpus, gpus))


@cluster.command()
def down() -> None:
    """Stop the head, and its jobs."""
    from rayjobs.cluster.head import stop_head

    print("The head is stopped" if stop_head() else "No head is running")


@app.command(rich_help_panel=TRAIN)
def ingest(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Tables, documents, or folders of them.")],
    out: Annotated[Path, typer.Option(help="The Parquet file to write.")],
    columns: Annotated[str, typer.Option(metavar="text=body,...", help="Your names for the columns.")] = "",
) -> None:
    """Check a corpus and write it as one Parquet file."""
    from attrirank.commands.ingest import write_corpus
    from attrirank.terminal.text import in_words

    print(f"{out} ({in_words(write_corpus(paths, out, columns))})")


@app.command(rich_help_panel=TRAIN)
def report(
    folder: RunPath,
    question: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A question that the explorer must hold, if not all fit. Repeatable."),
    ] = None,
) -> None:
    """Print a run's results, and write its report.html again."""
    from attrirank.commands.report import show_report

    show_report(folder, question or ())


@app.command(rich_help_panel=TRAIN)
def search(
    folder: RunPath,
    question: Annotated[str | None, typer.Argument(help="Without one, it prompts for questions.")] = None,
    questions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of questions. It needs --out.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A JSONL file to write, or a TREC run if it ends in .trec.")] = None,
    top: Annotated[int | None, typer.Option(min=1, help="By default top_k, or for a file the whole pool.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line a passage.")] = False,
    model: RunModel = None,
    dtype: RerankerDtype = "float32",
    order: Order = "best",
) -> None:
    """Find passages in a run's corpus, in its best order. Needs no language model, and starts no Ray."""
    from dataclasses import asdict

    from attrirank.commands.outputs import json_line
    from attrirank.commands.rankings import search_file
    from attrirank.inference.replies import NO_HITS
    from attrirank.inference.trained_run import TrainedRun
    from attrirank.logs import logger
    from attrirank.terminal.text import printable, typed_lines

    if bool(questions) != bool(out) or (questions and question):
        raise InputError("Give either a question, or --questions and --out")
    trained = TrainedRun(folder, model, dtype, order)
    if questions and out:
        search_file(trained, questions, out, top)
        print(out)
        return
    trained.announce_order()
    for text in typed_lines("Question: ") if question is None else [question]:
        hits = trained.search(text, top or trained.config.top_k)
        if not hits:
            logger.warning(NO_HITS)
        for hit in hits:
            print(json_line(question=text, **asdict(hit)) if as_json else printable(f"{hit}\n"), end="", flush=True)


@app.command(rich_help_panel=TRAIN)
def ask(
    folder: RunPath,
    question: Annotated[str | None, typer.Argument(help="Without one, it prompts for questions.")] = None,
    model: RunModel = None,
    reliance: Annotated[bool, typer.Option("--reliance", help="Also score how much each passage was used.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line an answer.")] = False,
    order: Order = "best",
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Answer with other settings, such as model=NAME. Repeatable."),
    ] = None,
) -> None:
    """Answer from a run's corpus, and quote the source of each sentence. Starts no Ray."""
    from attrirank.commands.outputs import json_line
    from attrirank.inference.trained_run import TrainedRun
    from attrirank.terminal.text import printable, typed_lines

    trained = TrainedRun(folder, model, order=order)
    asker = trained.asker(**_settings(assignments))
    trained.announce_order()
    for text in typed_lines("Question: ") if question is None else [question]:
        reply = asker.ask(text, reliance=reliance)
        print(json_line(**reply.row()) if as_json else printable(f"{reply}\n"), end="", flush=True)


@app.command(rich_help_panel=TRAIN)
def rerank(
    folder: RunPath,
    file: Annotated[Path, typer.Argument(help="JSONL with id, question and passages.")],
    out: Annotated[Path, typer.Option(help="A JSONL file to write, or a TREC run if it ends in .trec.")],
    model: RunModel = None,
    dtype: RerankerDtype = "float32",
    order: Order = "best",
) -> None:
    """Put any pools into a run's best order. Starts no Ray."""
    from attrirank.commands.rankings import rerank_file
    from attrirank.inference.trained_run import TrainedRun

    rerank_file(TrainedRun(folder, model, dtype, order), file, out)
    print(out)


@app.command(rich_help_panel=TRAIN)
def serve(
    folder: RunPath,
    host: Annotated[str, typer.Option(help="Any address but loopback needs ATTRIRANK_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    model: RunModel = None,
    dtype: RerankerDtype = "float32",
    order: Order = "best",
) -> None:
    """Serve re-ranking and search over HTTP, in a run's best order. Prints its URL when it is ready."""
    from attrirank.commands.serve import serve_run
    from attrirank.inference.trained_run import TrainedRun

    serve_run(TrainedRun(folder, model, dtype, order), host, port)


@app.command(rich_help_panel=TRAIN)
def export(folder: RunPath, out: Annotated[Path, typer.Option(help="A new folder.")], model: RunModel = None) -> None:
    """Write a run's labels as a data set for sentence-transformers."""
    from attrirank.commands.export import export_labels

    print(f"{out} (pairs: {export_labels(folder, out, model):,})")


@app.command(rich_help_panel=TRAIN)
def clean(folder: RunPath) -> None:
    """Delete a run's superseded work and its folds' re-rankers. The run still searches."""
    from attrirank.commands.clean import clean_run
    from attrirank.logs import logger

    cleaning = clean_run(folder)
    print(f"Freed {cleaning.freed / 1e6:,.1f} MB")
    for file in cleaning.kept:
        logger.warning(f"Kept {file}, which is not as attrirank wrote it")
    if cleaning.outdated:
        stages = ", ".join(cleaning.outdated)
        logger.warning(
            f"These stages are out of date, and may still hold deleted passages: {stages}. Run them, and clean again."
        )


def _settings(assignments: list[str] | None, **options: Any) -> dict[str, Any]:
    from attrirank.config.files import parse_assignments

    given = {name: value for name, value in options.items() if value is not None}
    return given | parse_assignments(assignments or [])


def _cluster(address: str | None) -> Cluster:
    from rayjobs.cluster.client import Cluster

    return Cluster(address)


if __name__ == "__main__":
    with command():
        app(prog_name="attrirank")
