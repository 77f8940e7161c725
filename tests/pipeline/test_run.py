"""Whole runs on a real local Ray."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import tiny
from command import EXAMPLE, ROOT, assert_loopback, attrirank
from numpy.testing import assert_allclose
from runs import assert_same_rows, column, manifest, resume, rows, written
from safetensors.torch import load_file
from scipy.stats import spearmanr
from sentence_transformers import CrossEncoder, SentenceTransformer
from uv import find_uv_bin

from attrirank import LanguageModel, Passage, Question, RunError
from attrirank.citations.markers import read_citations
from attrirank.commands.outcome import show_outcome
from attrirank.config.files import load_config
from attrirank.config.settings import Config
from attrirank.config.stages import STAGES, STUDY
from attrirank.evaluation.metrics import ANSWER_LABELS, LABELS
from attrirank.pipeline.request import Request
from attrirank.ranking.rankers import ARMS


@pytest.fixture
def run(finished):
    return finished[0]


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "copy")


def test_the_run_describes_itself(run):
    described, config = manifest(run), load_config(run / "config.toml")
    assert list(described["stages"]) == list(STUDY.stages)
    assert described["stages"]["train"]["counts"]["fits"] == 12
    assert described["stages"]["generate"]["counts"]["answers"] == 20
    assert set(described["models"]) == {*config.models, config.encoder, config.reranker, *config.metric_models()}
    assert (config.engine, config.top_k, described["format_version"]) == ("auto", 3, 5)
    assert described["resolved_settings"] == [{"engine": "torch", "dtype": "float32"}]
    assert 0.1 < described["stages"]["attribute"]["cache_hit_rate"] < 1


def test_the_manifest_has_each_stages_throughput_and_start_up_time(run):
    stages = manifest(run)["stages"]
    for name in set(stages) - {"report"}:
        assert stages[name]["rows_per_second"] > 0, name
    for name in ("index", "generate", "attribute", "train", "rerank", "answer", "evaluate"):
        assert 0 < stages[name]["startup_seconds"] <= stages[name]["seconds"], name
    assert (stages["train"]["row_unit"], stages["answer"]["row_unit"]) == ("fits", "answers")
    assert stages["attribute"]["tokens_per_second"] > stages["attribute"]["rows_per_second"]


def test_a_clean_run_logs_its_stages_and_no_failure(run):
    lines = attrirank("status", run).stdout.splitlines()
    assert [line.partition(": finished in ")[0] for line in lines[1:-1]] == list(STUDY.stages)
    assert (lines[0], lines[-1]) == (f"{run}: succeeded", f"log: {run / 'logs/001-driver.log'}")
    assert "6 of 6 fits" in (run / "logs/001-driver.log").read_text()


def test_the_user_sees_progress_and_results_and_nothing_of_rays(finished):
    run, outcome = finished
    assert "Citation EM F1" in outcome.stdout
    assert outcome.stdout.endswith(f"Report: {run / 'report.html'}\n")
    assert outcome.stderr.count("6 of 6 fits") == 2
    assert [line for line in outcome.stderr.splitlines() if not line.lstrip().startswith((*STAGES.names, "run"))] == []


def test_ray_stays_on_loopback_and_leaves_no_process(finished):
    outcome = finished[1]
    assert outcome.saw("RayTrainWorker")
    assert not outcome.driver_loaded_torch
    assert_loopback(outcome.addresses)
    assert outcome.left_running == []


def test_retrieval_finds_the_passage_that_answers(run):
    pool = rows(run, "retrieval", question_id="q8")
    assert (pool[0]["passage_id"], column(pool, "rank")) == ("saltmarsh#4", list(range(1, 9)))
    assert column(pool, "score") == sorted(column(pool, "score"), reverse=True)


def test_the_runs_attributions_equal_the_librarys(run, tiny_folder):
    top = rows(run, "retrieval", question_id="q7")[:3]
    shown = tuple(Passage(row["passage_id"], row["text"], source=row["source"]) for row in top)
    model = LanguageModel(tiny_folder, dtype="float32", answer_tokens=6, method="loo")
    [expected] = model.attribute_answers(model.answer([Question("q7", top[0]["question"], shown)]))
    found = rows(run, "attributions", model=str(tiny_folder), question_id="q7")
    assert (column(found, "passage_id"), column(found, "position")) == (column(top, "passage_id"), [0, 1, 2])
    assert_allclose(column(found, "score"), expected.scores, atol=1e-5)
    assert len(rows(run, "attributions")) == 2 * 10 * 3


def fold_as_cross_encoder(fold):
    """As docs/training.md says."""
    model = CrossEncoder(str(fold.parent / "final"))
    model.model.load_state_dict(load_file(fold / "trained.safetensors"), strict=False)
    return model


def test_each_question_is_reranked_by_the_fold_that_never_saw_it_and_answered_from_the_best(run, tiny_folder):
    folds = {row["question_id"]: row["fold"] for row in rows(run, "folds")}
    assert Counter(folds.values()) == dict.fromkeys(range(5), 2)
    for question_id in ("q1", "q10"):
        fit = run / "rerankers" / "tiny" / f"fold-{folds[question_id]}"
        assert json.loads((fit / "fit.json").read_text())["pairs"] == 8 * 3
        ranking = rows(run, "reranked", model=str(tiny_folder), question_id=question_id)
        predicted = fold_as_cross_encoder(fit).predict([(row["question"], row["text"]) for row in ranking])
        assert_allclose(column(ranking, "score"), predicted, atol=1e-4)
        [answer] = rows(run, "answers", model=str(tiny_folder), question_id=question_id)
        assert answer["passages"] == column(ranking[:3], "passage_id")
    assert json.loads((run / "rerankers/other/final/fit.json").read_text())["pairs"] == 10 * 3


def test_the_metrics_are_those_of_the_stored_answers(run, tiny_folder):
    gold = {row["question_id"]: row["gold"] for row in rows(run, "questions")}
    means = json.loads((run / "metrics.json").read_text())["means"][str(tiny_folder)]
    for arm, table in (("similarity", "generations"), ("reranked", "answers")):
        answers = rows(run, table, model=str(tiny_folder))
        cited = [{row["passages"][p] for p in read_citations(row["answer"], 3).positions} for row in answers]
        pairs = zip(cited, (set(gold[row["question_id"]]) for row in answers), strict=True)
        scores = [2 * len(found & wanted) / (len(found) + len(wanted)) for found, wanted in pairs]
        assert means[arm]["citation_em_f1"] == pytest.approx(sum(scores) / 10)
        assert f"{means[arm]['gold_ndcg']:.3f}" in (run / "report.html").read_text()


def test_every_arm_has_every_metric_and_its_own_order(run, tiny_folder):
    summary, model = json.loads((run / "metrics.json").read_text()), str(tiny_folder)
    assert list(summary["means"][model]) == list(ARMS.names)
    for arm, means in summary["means"][model].items():
        assert set(LABELS) - set(means) == (set(ANSWER_LABELS) if arm in ("dense", "bm25", "hybrid") else set()), arm
    tops = {arm: column(rows(run, "arm_answers", model=model, arm=arm), "passages") for arm in Config().arms}
    assert tops["transferred"] == column([row for row in rows(run, "answers") if row["model"] != model], "passages")
    assert tops["random"] != tops["untrained"]
    pool = rows(run, "retrieval", question_id="q1")
    scores = CrossEncoder(Config().reranker).predict([(row["question"], row["text"]) for row in pool])
    assert tops["untrained"][0] == [pool[place]["passage_id"] for place in (-scores).argsort()[:3]]


def test_a_prompt_that_arms_share_is_answered_once(run):
    first = {(row["model"], row["question_id"], *row["passages"]) for row in rows(run, "generations")}
    later = {
        (row["model"], row["question_id"], *row["passages"]) for row in rows(run, "answers") + rows(run, "arm_answers")
    }
    counts = manifest(run)["stages"]["answer"]["counts"]
    assert (counts["answers"], counts["answers"] + counts["answers_shared"]) == (len(later - first), 100)
    assert counts["answers_shared"]


def test_a_models_fits_start_as_soon_as_its_own_labels_exist(finished):
    begun = [line.partition(":")[0] for line in finished[1].stderr.splitlines() if ": 0 of" in line]
    fits = "train ms-marco-MiniLM-L6-v2"
    later = begun[begun.index("attribute tiny") :]
    assert list(dict.fromkeys(later))[:4] == ["attribute tiny", fits, "attribute other", "generate tiny"]


def test_the_analyses_are_those_of_the_stored_attributions(run, tiny_folder):
    model, found = str(tiny_folder), json.loads((run / "metrics.json").read_text())
    labels = np.reshape(column(rows(run, "attributions", model=model), "score"), (10, 3))
    assert_allclose(column(found["positions"][model], "mean"), labels.mean(axis=0), atol=1e-9)
    correlations = [spearmanr(row, [3, 2, 1]).statistic for row in labels]
    assert found["analyses"][model]["similarity_correlation"]["mean"] == pytest.approx(np.mean(correlations))
    for row, answer in zip(rows(run, "analyses", model=model), rows(run, "generations", model=model), strict=True):
        cited = [position for sentence in row["sentences"] for position in sentence["cited"]]
        assert list(dict.fromkeys(cited)) == read_citations(answer["answer"], 3).positions


def test_added_documents_and_questions_are_worked_on_alone(copy, tmp_path):
    for name, line in (
        ("corpus", {"id": "new", "text": "Tugs need a licence."}),
        ("questions", {"id": "new", "question": "Tugs?"}),
    ):
        (tmp_path / f"{name}.jsonl").write_text(json.dumps(line) + "\n" + (EXAMPLE / f"{name}.jsonl").read_text())
    config = copy / "config.toml"
    config.write_text(config.read_text().replace(str(EXAMPLE), str(tmp_path)))
    before, tops = written(copy), [column(rows(copy, "generations"), "passages")]
    resume(copy, until="attribute")
    made = {name for name, time in written(copy).items() if time != before.get(name)}
    assert {name for name in made if name.startswith(("embed", "attrib"))} == {
        "embeddings/000001.parquet",
        *(f"attributions/{model}-000003.parquet" for model in ("tiny", "other")),
    }
    assert pq.read_table(copy / "embeddings/000001.parquet").num_rows == 1
    assert rows(copy, "retrieval", question_id="new")[0]["passage_id"] == "new"
    assert [row["passages"] for row in rows(copy, "generations") if row["question_id"] != "new"] == tops[0]


def test_a_question_that_always_fails_is_set_aside_and_the_run_says_that_it_is_incomplete(quick, tmp_path, capsys):
    lines = (EXAMPLE / "questions.jsonl").read_text().splitlines()[:3]
    lines.insert(1, json.dumps({"id": "endless", "question": "pilot " * 2000}))
    Path(quick["questions"]).write_text("\n".join(lines))
    rival = str(tiny.save_bert(tmp_path / "rival", ["score"]))
    small = {"models": quick["models"][:1], "metrics": ["citation_em_f1"], "arms": [rival]}
    folder = resume(run := tmp_path / "run", **quick | small)
    with pytest.raises(RunError, match="The run is incomplete"):
        show_outcome(folder, Request.of(str(run)))
    assert "Question endless was set aside" in capsys.readouterr().err
    assert column(rows(run, "arm_answers", arm=rival), "question_id") == ["q1", "q2", "q3"]
    assert all(part in (run / "report.html").read_text() for part in ("run is incomplete", "Question endless"))


def test_running_again_redoes_nothing_and_starts_no_ray(copy):
    before = written(copy)
    outcome = attrirank("run", "--out", copy, "--set", "workers=0")
    assert (outcome.status, written(copy), outcome.saw("raylet")) == (0, before, False)


def test_a_truncated_shard_alone_is_redone_with_the_same_rows(run, copy):
    before, damaged = written(copy), copy / "attributions" / "tiny-000001.parquet"
    damaged.write_bytes(damaged.read_bytes()[:500])
    resume(copy, until="attribute")
    assert [name for name, time in written(copy).items() if time != before[name]] == [
        "attributions/tiny-000001.parquet"
    ]
    assert_allclose(column(rows(copy, "attributions"), "score"), column(rows(run, "attributions"), "score"), atol=1e-6)


def test_a_changed_learning_rate_refits_all_and_a_missing_fit_alone_is_refitted(copy):
    before = written(copy)
    shutil.rmtree(copy / "rerankers/tiny/fold-3")
    resume(copy, only="train")
    assert [name for name, time in written(copy).items() if time != before[name]] == [
        "rerankers/tiny/fold-3/trained.safetensors"
    ]
    resume(copy, until="train", learning_rate=1e-4)
    changed = [name for name, time in written(copy).items() if time != before[name]]
    assert sorted(changed) == sorted(name for name in before if name.startswith("rerankers"))


@pytest.mark.cluster
def test_two_workers_with_deepspeed_reach_the_loss_of_one_without(run, copy, tiny_folder):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    for fold in ("fold-0", "fold-1"):
        shutil.rmtree(copy / "rerankers/tiny" / fold)
    outcome = attrirank("run", "--out", copy, "--only=train", "--set=fit_workers=2")
    assert (outcome.status, outcome.left_running) == (0, []), outcome.stderr
    assert_loopback(outcome.addresses)
    pairs = [(row["question"], row["text"]) for row in rows(run, "retrieval", question_id="q1")]
    for fold in ("rerankers/tiny/fold-0", "rerankers/tiny/fold-1"):
        alone, together = (json.loads((folder / fold / "fit.json").read_text())["losses"] for folder in (run, copy))
        assert together == pytest.approx(alone, rel=1e-3)
        assert_allclose(*(fold_as_cross_encoder(folder / fold).predict(pairs) for folder in (run, copy)), atol=1e-3)


def test_another_encoder_of_the_same_width_rebuilds_the_index_and_loses_no_work(run, copy, tmp_path):
    encoder = SentenceTransformer(Config().encoder)
    encoder[0].model.encoder.layer[-1].output.LayerNorm.weight.data[::2] *= -1
    encoder.save(str(tmp_path / "encoder"), create_model_card=False)
    resume(copy, until="index", encoder=str(tmp_path / "encoder"))
    assert rows(copy, "embeddings") != rows(run, "embeddings")
    refused = attrirank("run", "--out", copy, "--only", "retrieve", "--limit", "3")
    assert (refused.status, "ingested with another limit" in refused.stderr) == (2, True)
    refused = attrirank("run", "--out", copy, "--only", "train")
    assert (refused.status, "retrieve has not finished" in refused.stderr) == (2, True)
    assert attrirank("run", "--out", copy, f"--set=encoder={Config().encoder}").status == 0
    assert written(copy) == written(run)


def test_given_pools_are_used_as_they_are_and_the_other_questions_are_searched(tmp_path):
    inline = [{"id": "b", "text": "Wages rank first."}, {"id": "a", "text": "Ferries need no pilot."}]
    questions = [{"question": "Ferries?", "passages": inline}, {"question": "A ferry?"}]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, questions)))
    (tmp_path / "c.jsonl").write_text("\n".join(map(json.dumps, inline)))
    inputs = ["--corpus=c.jsonl", "--questions=q.jsonl", "--set=retriever=bm25"]
    assert attrirank("run", "--out=run", "--until=retrieve", *inputs, cwd=tmp_path).status == 0
    assert column(rows(tmp_path / "run", "retrieval"), "passage_id") == ["b", "a", "a"]


@pytest.mark.cluster
def test_one_cpu_is_enough_and_gives_the_same_rows(run, copy):
    shutil.rmtree(copy / "rerankers" / "tiny" / "final")
    for file in copy.glob("attributions/tiny-*"):
        file.unlink()
    one = min(os.sched_getaffinity(0))
    outcome = attrirank("run", "--out", copy, "--until", "train", prefix=["taskset", "-c", one], cwd="/")
    assert (outcome.status, outcome.saw("CPU,1,")) == (0, True)
    alone, together = rows(copy, "attributions"), rows(run, "attributions")
    assert column(alone, "passage_id") == column(together, "passage_id")
    assert_allclose(column(alone, "score"), column(together, "score"), atol=1e-6)  # threads may add in another order
    assert (copy / "rerankers/tiny/final/model.safetensors").exists()


@pytest.mark.parametrize(("setting", "short"), [("device=gpu", "no GPU"), ("fit_workers=999", "needs a CPU")])
def test_asking_for_more_than_there_is_fails_before_any_work(options, tmp_path, setting, short):
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    outcome = attrirank("run", "--out", tmp_path / "run", *options, "--set", setting, env=no_gpu)
    assert (outcome.status, short in outcome.stderr, outcome.left_running) == (2, True, [])
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("terminate", "statuses"), [(False, {130}), (True, {1, 143})])  # Ray turns any exit into 1
@pytest.mark.cluster
def test_ctrl_c_or_termination_during_training_leaves_no_process(copy, terminate, statuses):
    endless = "run", "--out", copy, "--only=train", "--set=epochs=500"
    outcome = attrirank(*endless, interrupt_at="RayTrainWorker", terminate=terminate)
    assert (outcome.status in statuses, outcome.left_running) == (True, [])
    assert "Traceback" not in outcome.stderr and "SIGTERM" not in outcome.stderr
    assert not manifest(copy)["stages"]["train"]["finished"]
    assert attrirank("status", copy).stdout.splitlines()[0] == f"{copy}: stopped"


@pytest.mark.cluster
def test_a_failed_run_says_why_and_leaves_no_process(copy, tiny_folder, tmp_path):
    broken = shutil.copytree(tiny_folder, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"not weights")
    outcome = attrirank("run", "--out", copy, "--model", broken)
    assert (outcome.status, outcome.left_running) == (1, [])
    assert "SafetensorError" in outcome.stderr
    log = Path(outcome.stderr.splitlines()[-1].removeprefix("See "))
    assert (log.parent, "-worker-" in log.name) == (copy / "logs", True)
    assert all(part in log.read_text() for part in ("Traceback", "SafetensorError"))


@pytest.mark.cluster
def test_a_run_uses_the_cluster_that_it_is_in_and_leaves_it_running(run, copy):
    shutil.rmtree(copy / "generations")
    script = """
import os, subprocess, sys
from rayjobs.cluster.local_ray import local_ray
with local_ray():
    import ray
    subprocess.run(sys.argv[1:], env=os.environ | {"RAY_ADDRESS": ray.get_runtime_context().gcs_address}, check=True)
    print(len(ray._private.state.jobs()), ray.get(ray.remote(lambda: "alive").remote()))
"""
    command = [sys.executable, ROOT / "cli.py", "run", "--out", copy, "--only", "generate"]
    assert subprocess.check_output([sys.executable, "-c", script, *command], text=True).endswith("2 alive\n")
    assert_same_rows(copy, run)


@pytest.mark.cluster
def test_starting_through_uv_from_another_folder_keeps_the_interpreter_and_the_results(run, copy, tmp_path):
    shutil.rmtree(copy / "embeddings")
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "theirs"\nversion = "1"\n')
    launcher = [find_uv_bin(), "run", "--offline", "--no-project", "--python", sys.executable]
    outcome = attrirank("run", "--out", copy, "--until=index", prefix=launcher, cwd=tmp_path)
    assert (outcome.status, outcome.saw("raylet"), (tmp_path / ".venv").exists()) == (0, True, False)
    assert_same_rows(copy, run)
