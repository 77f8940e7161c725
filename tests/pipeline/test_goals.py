"""Each goal does only its own work, and a larger one reuses it. These runs start no Ray."""

import json
import pickle
from pathlib import Path

import pytest
import tiny
from command import attrirank
from runs import assert_same_rows, column, manifest, resume, rows, written
from servers import counted_requests

from attrirank import InputError, TrainedRun
from attrirank.citations.markers import read_citations
from attrirank.config import stages
from attrirank.config.settings import Config
from attrirank.pipeline.executor import Executor
from attrirank.ranking.rankers import ARMS
from attrirank.ranking.rankers.base import Arm


class Watching(Executor):
    def __init__(self):
        super().__init__()
        self.tasks = []

    def perform(self, config, stage, kept, tasks, on_done):
        self.tasks += tasks
        super().perform(config, stage, kept, tasks, on_done)


def tables(folder):
    return {name.partition("/")[0] for name in written(folder)}


def test_a_re_ranker_takes_no_answer_and_a_study_then_reuses_it(quick, tmp_path):
    resume(run := tmp_path / "run", "reranker", **quick)
    assert tables(run).isdisjoint({"generations", "attributions", "answers", "analyses"})
    assert "Gold nDCG" in (run / "report.html").read_text()
    trained = {name: time for name, time in written(run).items() if not name.startswith(("evaluation", "summary"))}
    resume(run)
    assert trained.items() <= written(run).items()
    resume(tmp_path / "study", **quick)
    assert_same_rows(run, tmp_path / "study")

    before, report = written(run), (run / "report.html").read_bytes()
    resume(run, "reranker")
    assert (written(run), (run / "report.html").read_bytes()) == (before, report)


def test_overlap_labels_need_no_language_model_and_are_fitted_once(quick, tmp_path):
    resume(tmp_path / "run", "reranker", **quick | {"labels": "overlap", "models": ["no/first", "no/second"]})
    counts = manifest(tmp_path / "run")["stages"]["train"]["counts"]
    first, second = (
        TrainedRun(tmp_path / "run", name, order="reranked").search("Who?") for name in ("first", "second")
    )
    assert (counts["fits"], counts["fits_shared"], first) == (3, 3, second)


def test_train_is_the_goal_reranker(quick, tmp_path):
    resume(tmp_path / "run", "reranker", "rerank", labels="overlap", **quick)
    outcome = attrirank("train", "--out", tmp_path / "run")
    assert (outcome.status, "The order in use is" in outcome.stdout) == (0, True), outcome.stderr
    assert list(manifest(tmp_path / "run")["stages"]) == [n for n in stages.RERANKER.stages if n != "generate"]


@pytest.mark.parametrize("second", ["Wages do.", None])
def test_a_users_own_answers_are_attributed_to_all_of_their_own_passages(quick, tiny_model, tmp_path, second):
    passages = [{"id": str(n), "text": f"Rule {n} applies."} for n in range(5)]
    logged = [{"question": "Why?", "passages": passages, "answer": text} for text in ("So [Doc 5].", second)]
    Path(quick["questions"]).write_text("\n".join(map(json.dumps, logged)))
    given = quick | {"corpus": "", "answers": "given", "method": "clime", "models": quick["models"][:1]}
    given["audit_judge"] = quick["judge"]
    resume(run := tmp_path / "run", "attributions", executor=(watched := Watching()), **given)
    expected = tiny_model.attribute("Why?", column(passages, "text"), "So [Doc 5].").scores
    assert column(rows(run, "attributions", question_id="1"), "score") == pytest.approx(expected, abs=1e-5)
    assert len(rows(run, "attributions", question_id="2")) == (5 if second else quick["top_k"])
    assert tables(run).isdisjoint({"labels", "rerankers", "embeddings"})
    assert column(rows(run, "audits", question_id="1"), "cited") == [["4"]]
    [answering] = [task for task in watched.tasks if task.shard.path.parent.name == "generations"]
    assert (answering.worker.model is None) == bool(second)
    with pytest.raises(InputError, match="is for --goal attributions"):
        resume(run, "reranker")


def test_search_works_from_index_on_with_no_questions(quick, tmp_path):
    resume(tmp_path / "run", until="index", corpus=quick["corpus"], retriever="bm25")
    assert TrainedRun(tmp_path / "run").search("hatch", 1)[0].passage_id.startswith("north-wharf")
    with pytest.raises(InputError, match="needs its questions"):
        resume(tmp_path / "run")
    with pytest.raises(InputError, match="has not finished the stage train"):
        TrainedRun(tmp_path / "run", order="reranked").search("hatch")


@pytest.mark.parametrize("resolves", [True, False])
def test_the_paragraphs_that_a_reference_cites_are_its_gold_and_are_counted(quick, tmp_path, capsys, resolves):
    title = "Copland v. the United Kingdom"
    corpus = [{"id": f"copland#{n}", "title": title, "paragraph": str(n), "text": f"Rule {n}."} for n in (41, 42, 43)]
    questions = [
        {"question": "Are calls private?", "answer": f"They are ({title}, § 42)."},
        {"question": "Is e-mail?", "answer": f"It is (Halford v. Ruritania, § 44; {title}, §§ 41 and 43)."},
        {"question": "Is browsing?", "answer": f"It is ({title}, § 42).", "gold": ["copland#41"]},
        {"question": "Are letters?", "answer": "They are."},
    ]
    for name, lines in (("corpus", corpus), ("questions", questions)):
        Path(quick[name]).write_text("\n".join(map(json.dumps, lines)))
    resume(run := tmp_path / "run", until="retrieve", resolve_citations=resolves, **quick)
    cited = [["copland#42"], ["copland#41", "copland#43"]] if resolves else [[], []]
    assert column(rows(run, "questions"), "gold") == [*cited, ["copland#41"], []]
    assert ("citations in answers: 3, citations resolved: 2" in capsys.readouterr().err) == resolves
    resume(run, until="retrieve")
    assert manifest(run)["stages"]["ingest"]["counts"].get("citations_resolved") == (2 if resolves else None)


@pytest.mark.parametrize(("setting", "message"), [("reranker", "no trained head"), ("arms", "writes text")])
def test_a_model_that_cannot_rank_is_refused_before_any_work(quick, tmp_path, setting, message):
    wrong = {"reranker": Config().encoder, "arms": quick["models"][:1]}
    with pytest.raises(InputError, match=message):
        resume(tmp_path / "run", **quick | {setting: wrong[setting]})
    assert not (tmp_path / "run").exists()


def test_a_new_version_of_a_stage_makes_its_shards_again(quick, tmp_path, monkeypatch):
    resume(run := tmp_path / "run", "reranker", **quick)
    before = written(run)
    monkeypatch.setitem(stages.STAGE_OF, "evaluation", stages.Stage("evaluate", 99, ()))
    resume(run, "reranker")
    assert {name.partition("/")[0] for name, time in written(run).items() if time != before[name]} == {"evaluation"}


def test_resuming_asks_a_store_no_more_for_having_more_shards(quick, s3):
    reads = []
    for size in (5, 2):
        resume(run := s3.folder(), **quick | {"shard_size": size, "models": quick["models"][:1], "arms": ["blended"]})
        with counted_requests(s3) as (counts, environment):
            outcome = attrirank("run", "--out", run, env=environment)
        assert (outcome.status, outcome.saw("raylet")) == (0, False), outcome.stderr
        reads.append(counts["GET"])
    assert 20 < reads[1] <= reads[0] + 2  # a slow run may list the leases once more


def test_no_tasks_description_grows_with_the_corpus(quick, tmp_path, monkeypatch):
    monkeypatch.setattr("attrirank.pipeline.dispatch._LITTLE", 0)
    monkeypatch.setattr("attrirank.pipeline.stages.retrieve._PASSAGES_A_PART", 1)
    sizes = []
    for passages in (1000, 9000):
        lines = [json.dumps({"id": n, "text": f"Rule {n}."}) for n in range(passages)]
        Path(quick["corpus"]).write_text("\n".join(lines))
        settings = quick | {"allow_missing_gold": True}
        resume(tmp_path / str(passages), until="retrieve", executor=(watched := Watching()), **settings)
        sizes.append(max(len(pickle.dumps(task)) for task in watched.tasks))
    assert sizes[1] - 20 < sizes[0] < 4000


def test_a_real_models_added_citations_are_those_that_are_scored_and_analysed(quick, tmp_path):
    small = {"models": [tiny.SMOL], "limit": 3, "top_k": 2, "answer_tokens": 16, "labels": "overlap", "arms": []}
    resume(run := tmp_path / "run", **quick | small | {"metrics": ["citation_em_f1"]})
    cited = [read_citations(row["answer"], 2).positions for row in rows(run, "generations")]
    analysed = [[p for sentence in row["sentences"] for p in sentence["cited"]] for row in rows(run, "analyses")]
    assert [list(dict.fromkeys(positions)) for positions in analysed] == cited
    pairs = zip(cited, rows(run, "generations"), rows(run, "questions"), strict=True)
    f1 = [2 * sum(a["passages"][p] in q["gold"] for p in own) / (len(own) + len(q["gold"])) for own, a, q in pairs]
    assert column(rows(run, "evaluation", arm="similarity", metric="citation_em_f1"), "value") == f1
    assert any(f1)


def test_a_new_arm_is_one_class_and_one_entry(quick, tmp_path, monkeypatch):
    class Shortest(Arm):
        name = "shortest"
        description = "the shortest passages first"

        def score(self, pool, rankers):
            return [-len(text) for text in pool.texts]

    monkeypatch.setitem(ARMS._members, "shortest", Shortest())
    resume(run := tmp_path / "run", **quick | {"arms": ["shortest"], "models": quick["models"][:1]})
    ranking = rows(run, "arm_rankings", question_id="q1")
    assert column(ranking, "text") == sorted(column(ranking, "text"), key=len)
    assert rows(run, "arm_answers", question_id="q1")[0]["passages"] == column(ranking[:3], "passage_id")
    assert "is the shortest passages first" in (run / "report.html").read_text()
