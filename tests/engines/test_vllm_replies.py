"""Replies that a sound vLLM does not give. The real one is tested in `vllm_suite`."""

from types import SimpleNamespace

import pytest

from attrirank import RunError
from attrirank.engines.vllm.engine import VllmEngine


class Replying(VllmEngine):
    def __init__(self, reply):
        super().__init__(None)
        self.reply = reply

    def _send(self, prompts, requests):
        return [self.reply(ids, request) for ids, request in zip(prompts, requests, strict=True)]


def reply(ids, logprob=-1.0, cached=0, rows=slice(None)):
    logprobs = [None, *({token: SimpleNamespace(logprob=logprob)} for token in ids[1:])]
    return SimpleNamespace(prompt_logprobs=logprobs[rows], num_cached_tokens=cached)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"cached": 3}, "from its cache"),
        ({"rows": slice(-1, None)}, "only . of"),
        ({"rows": slice(None, -1)}, "only . of"),
        ({"logprob": float("nan")}, "not finite"),
    ],
)
def test_a_faulty_reply_stops_the_work(fault, message):
    with pytest.raises(RunError, match=message):
        Replying(lambda ids, _: reply(ids, **fault)).score([[1, 2, 3]], [4, 5])


def test_the_cache_may_reach_up_to_the_token_that_predicts_the_answer():
    assert Replying(lambda ids, _: reply(ids, cached=2)).score([[1, 2, 3]], [4, 5]).tolist() == [[-1, -1]]


def test_a_cache_that_changes_the_scores_stops_the_engine():
    engine = Replying(lambda ids, request: reply(ids, -1.0 if request["skip_reading_prefix_cache"] else -1.5))
    with pytest.raises(RunError, match=r"by 0\.500 nats"):
        engine.check_cache(512, 0.2)
