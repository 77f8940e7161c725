import asyncio
import http.client
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict

import cohere
import psutil
import pytest
import requests
from command import EXAMPLE, ROOT, assert_loopback
from servers import serving
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from attrirank import InputError, Passage, TrainedRun
from attrirank.commands.serve import serve_run
from attrirank.serving.access import KEY_VARIABLE
from attrirank.serving.app import make_app
from attrirank.serving.bodies import LARGEST_BODY, LONGEST_QUERY, MOST_DOCUMENTS
from attrirank.serving.scheduler import MOST_WAITING, Scheduler

QUESTION = "Who pays for a spill?"
TEXTS = [json.loads(line)["text"] for line in (EXAMPLE / "corpus.jsonl").read_text().splitlines()]
BODY = {"query": QUESTION, "documents": TEXTS[:3]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with tarfile.open(ROOT / "tests" / "fixtures" / "run-format-4.tar.xz") as archive:
        archive.extractall(unpacked := tmp_path_factory.mktemp("served"), filter="data")
    return unpacked / "run"


@pytest.fixture(scope="module")
def run(folder):
    return TrainedRun(folder, order="reranked")


@pytest.fixture(scope="module")
def url(run):
    with serving(make_app(run)) as url:
        yield url


def assert_ranking(found, expected):
    assert dict(found) == pytest.approx(dict(expected), abs=1e-4)
    assert [score for _, score in found] == sorted(dict(found).values(), reverse=True)


def ranking_of(reply):
    assert reply.status_code == 200, reply.text
    return [(result["index"], result["relevance_score"]) for result in reply.json()["results"]]


@contextmanager
def command(*arguments, **environment):
    arguments = [sys.executable, ROOT / "cli.py", "serve", *arguments, "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_the_command_serves_the_best_order_on_loopback_to_those_with_its_key(folder):
    with command(folder, **{KEY_VARIABLE: "sesame"}) as (process, url):
        sockets = psutil.Process(process.pid).net_connections()
        assert_loopback({one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN})
        reply = cohere.ClientV2("sesame", base_url=url).rerank(model="any", query=QUESTION, documents=TEXTS)
        assert_ranking(
            [(r.index, r.relevance_score) for r in reply.results], TrainedRun(folder).rerank(QUESTION, TEXTS)
        )
        with pytest.raises(cohere.UnauthorizedError):
            cohere.ClientV2("sesam", base_url=url).rerank(model="any", query=QUESTION, documents=TEXTS)
        for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer sésame"}):
            for path in ("/v1/rerank", "/v1/search"):
                assert requests.post(url + path, json=BODY, headers=headers).status_code == 401
        assert requests.get(f"{url}/health").json() == {"status": "ok"}
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_key(run, host, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, " ")
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    with pytest.raises(InputError, match=KEY_VARIABLE):
        serve_run(run, host, 0)


def test_a_port_in_use_is_named(run):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        serve_run(run, "127.0.0.1", taken.getsockname()[1])


def test_coheres_first_api_takes_objects_and_gives_them_back(run, url):
    client, documents = cohere.Client("none", base_url=url), [{"text": t, "case": "A v. B"} for t in TEXTS[:5]]
    results = client.rerank(query=QUESTION, documents=documents, top_n=2, return_documents=True).results
    expected = run.rerank(QUESTION, TEXTS[:5])[:2]
    assert_ranking([(result.index, result.relevance_score) for result in results], expected)
    assert [(r.document.text, r.document.case) for r in results] == [(TEXTS[n], "A v. B") for n, _ in expected]
    results = client.rerank(query=QUESTION, documents=documents, rank_fields=["case", "text"]).results
    expected = run.rerank(QUESTION, [f"A v. B\n{text}" for text in TEXTS[:5]])
    assert_ranking([(result.index, result.relevance_score) for result in results], expected)


@pytest.mark.parametrize("documents", [[], [""], ["[SEP]\x00 § 3 ✓", "", "word " * 2000]])
def test_odd_documents_get_the_scores_of_rerank(run, url, documents):
    body = {"model": "jina-reranker-v2", "query": QUESTION, "documents": documents, "top_n": 9}
    assert_ranking(ranking_of(requests.post(f"{url}/v1/rerank", json=body)), run.rerank(QUESTION, documents))


def test_a_missing_value_from_a_data_frame_comes_back_as_null(url):
    body = {"query": QUESTION, "documents": [{"text": "So.", "year": float("nan")}], "return_documents": True}
    [result] = requests.post(f"{url}/v1/rerank", data=json.dumps(body)).json()["results"]
    assert result["document"] == {"text": "So.", "year": None}


def test_search_gives_what_the_command_does(run, url):
    for top, body in ((run.config.top_k, {}), (5, {"top_n": 5})):
        reply = requests.post(f"{url}/v1/search", json={"query": QUESTION} | body).json()
        assert (reply["model"], reply["results"]) == ("reranked", list(map(asdict, run.search(QUESTION, top))))


def test_32_clients_at_once_each_get_their_own_scores(run, url):
    draw, together = random.Random(0), threading.Barrier(32)
    pools = [(draw.choice(TEXTS)[:60], draw.sample(TEXTS, draw.randint(1, 12))) for _ in range(96)]

    def ask(pool):
        together.wait()
        return ranking_of(requests.post(f"{url}/v1/rerank", json={"query": pool[0], "documents": pool[1]}))

    with ThreadPoolExecutor(32) as clients:
        rankings = list(clients.map(ask, pools))
    for found, pool in zip(rankings, pools, strict=True):
        assert_ranking(found, run.rerank(*pool))


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"", "The body"),
        (b"[" * 100_000, "The body"),
        (b'{"query": "\xff", "documents": []}', "The body"),
        (b'{"query": "\\ud800", "documents": []}', "The body"),
        ({"query": " "}, "query: The question is empty"),
        ({"query": "x" * (LONGEST_QUERY + 1)}, f"query: String should have at most {LONGEST_QUERY}"),
        ({"documents": "text"}, "documents"),
        ({"documents": ["So.", None]}, "documents.1"),
        ({"documents": [{"body": "So."}]}, "documents.0: it has no text"),
        ({"documents": ["So."] * (MOST_DOCUMENTS + 1)}, f"at most {MOST_DOCUMENTS}"),
        ({"top_n": 0}, "top_n"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_request_is_told_its_fault(url, body, named):
    reply = requests.post(f"{url}/v1/rerank", data=body if isinstance(body, bytes) else json.dumps(BODY | body))
    assert (reply.status_code, named in reply.json()["message"]) == (400, True), reply.text


def test_an_oversized_body_is_refused_before_it_is_sent(url):
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("POST", "/v1/rerank", headers={"Content-Length": str(LARGEST_BODY + 1)})
        assert connection.getresponse().status == 413
    assert requests.post(f"{url}/v1/rerank", data=(b" " * 2**20 for _ in range(5))).status_code == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://example.org"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.example:8000"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "odd{name}.example"}, 403),
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
    ],
)
def test_without_a_key_no_web_page_is_answered(url, headers, status):
    for path in ("/v1/rerank", "/v2/rerank", "/v1/search"):
        assert requests.post(url + path, json=BODY, headers=headers).status_code == status


def test_a_run_that_goes_while_it_is_served_is_named(folder, tmp_path):
    run = TrainedRun(shutil.copytree(folder, tmp_path / "run"), order="reranked")
    run.search(QUESTION)
    shutil.rmtree(tmp_path / "run" / "passages")
    with serving(make_app(run)) as url:
        reply = requests.post(f"{url}/v1/search", json=BODY)
    assert (reply.status_code, "Start the server again" in reply.text) == (503, True)


class Recorder:
    """A run that ranks by a question's length, and remembers its batches."""

    def __init__(self):
        self.batches = []

    def rerank_many(self, pools):
        self.batches.append([question for question, _ in pools])
        if "bad" in self.batches[-1]:
            raise InputError("bad")
        return [[(0, len(question))] for question, _ in pools]


def scheduled(questions, passages=1):
    async def ask_all():
        scheduler, pool = Scheduler(run), [Passage("", "So.")] * passages
        asked = [scheduler.rerank(q, pool, lambda q=q: asyncio.sleep(0, q == "gone")) for q in questions]
        return await asyncio.gather(*asked, return_exceptions=True)

    run = Recorder()
    return asyncio.run(ask_all()), run.batches


def test_waiting_requests_share_batches_of_bounded_size():
    questions = ["x" * length for length in range(1, 33)]
    rankings, batches = scheduled(questions, passages=50)
    assert rankings == [[(0, length)] for length in range(1, 33)]
    assert [question for batch in batches for question in batch] == questions
    assert list(map(len, batches)) == [10, 10, 10, 2]


def test_a_request_that_fails_or_hangs_up_costs_the_others_nothing():
    (first, bad, gone, last), batches = scheduled(["a", "bad", "gone", "bb"])
    assert (first, type(bad), type(gone), last) == ([(0, 1)], InputError, ClientDisconnect, [(0, 2)])
    assert not any("gone" in batch for batch in batches)


def test_requests_beyond_the_queue_are_told_to_come_back():
    *served, refused = scheduled(["a"] * (MOST_WAITING + 1))[0]
    assert served == [[(0, 1)]] * MOST_WAITING
    assert (type(refused), refused.status_code, refused.headers) == (HTTPException, 429, {"Retry-After": "1"})
