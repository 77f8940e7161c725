import re

import tiny
from command import attrirank
from runs import manifest

from attrirank.commands.plan import print_plan
from attrirank.pipeline.request import Request
from rayjobs.execution.executor import RayExecutor


def test_plan_counts_the_tokens_that_the_run_then_encodes_and_writes_nothing(options, finished, tmp_path):
    outcome = attrirank("plan", *options, cwd=tmp_path)
    assert (outcome.status, list(tmp_path.iterdir()), outcome.saw("raylet")) == (0, [], False), outcome.stderr
    assert outcome.stdout.startswith("24 passages and 10 questions")
    assert re.findall(r"In all with method=(\w+)", outcome.stdout) == ["clime", "loo", "masked"]
    planned = sum(
        int(tokens.replace(",", "")) for tokens in re.findall(r"\((?:loo|labels)\) +\w+ +([\d,]+)", outcome.stdout)
    )
    counts = manifest(finished[0])["stages"]["attribute"]["counts"]
    prompts = counts["subsets"] + counts["labels"] + counts["answers"]  # the last are those without any passage
    assert planned == counts["tokens"] - counts["cached_tokens"] - prompts  # an answer's last token is not read


def test_plan_refuses_what_a_run_would(options):
    outcome = attrirank("plan", *options, "--set=qrels=/nowhere")
    assert (outcome.status, "/nowhere does not exist" in outcome.stderr) == (2, True)


def test_a_plan_for_a_re_ranker_has_only_its_work_and_the_time_until_it_exists(options):
    outcome = attrirank("plan", *options, "--goal=reranker", "--set=labels=overlap")
    assert re.findall(r"^ (\w+) .* s *$", outcome.stdout, re.MULTILINE) == ["index", "train", "rerank"], outcome.stderr
    assert re.search(r"Until a re-ranker exists: \d+ s\nIn all: \d+ s", outcome.stdout)


def test_a_plan_for_attributions_has_the_audits_stages(settings, tmp_path, capsys):
    judge = tiny.save_bert(tmp_path, ["contradiction", "neutral", "entailment"])
    chosen = settings | {"models": settings["models"][:1], "retriever": "bm25", "audit_judge": str(judge)}
    print_plan(Request.of("", overrides=chosen, goal="attributions"), RayExecutor())
    stages = re.findall(r"^ (\w+) .* s *$", capsys.readouterr().out, re.MULTILINE)
    assert list(dict.fromkeys(stages))[-4:] == ["generate", "attribute", "locate", "audit"]
