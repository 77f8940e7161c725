"""Against the 160 answers of the AQuAECHR sample, and the figures that its authors got from them."""

import json
import re
from itertools import accumulate

import pytest
from expert_ranks import ORDERS, agreement, read_items

from attrirank.config.settings import MetricSettings
from attrirank.evaluation.scorer import Scorer
from attrirank.text.sentences import sentence_spans


@pytest.mark.parametrize(("metric", "spearman"), [("rouge_l", 0.09458), ("citation_em_f1", 0.10353)])
def test_a_metric_agrees_with_the_expert_as_the_authors_found(public_data, metric, spearman):
    items, scorer = list(read_items(public_data)), Scorer(MetricSettings(metrics=[metric]), {}, "float32")
    values = [[scores[metric] for scores in scorer.score(responses)] for responses, _ in items]
    assert agreement(values, [expert[ORDERS[metric]] for _, expert in items]) == pytest.approx(spearman, abs=5e-6)


def test_sentences_end_where_the_authors_sentences_do(public_data):
    """Theirs also end after list numbers and colons and before citations, where ours should not."""
    files, plain, missed, added = (public_data / "aquaechr-sample").glob("expert_*.json"), 0, [], []
    for answer in (
        answer for file in files for item in json.loads(file.read_bytes()) for answer in item["generations"]
    ):
        sentences = [row["sentence"].strip() for row in answer["sentences_with_citations"] if row["sentence"].strip()]
        text, theirs = " ".join(sentences), {end - 1 for end in accumulate(len(sentence) + 1 for sentence in sentences)}
        ours = {end for _, end in sentence_spans(text)}
        clear = [end for end in theirs if re.match(r"[a-z)]\. [A-Z]", text[end - 2 : end + 2])]
        plain, missed = plain + len(clear), missed + [text[end - 20 : end] for end in clear if end not in ours]
        added += [text[end - 20 : end] for end in ours - theirs if text[end - 1 : end + 1] == ". "]
    assert (plain > 1000, missed) == (True, [])
    assert len(added) <= 11, added
