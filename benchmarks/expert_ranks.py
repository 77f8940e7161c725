"""The outside check: how well each metric ranks 160 answers of the AQuAECHR sample as a legal expert did."""

import json

import numpy as np
from scipy.stats import rankdata

from attrirank import Passage
from attrirank.citations.markers import strip_citations
from attrirank.evaluation.response import Reference, Response, Statement
from attrirank.ingest.corpus import CorpusReader, paragraph_id

ORDERS = {
    "rouge_l": "claim_order",
    "bertscore": "claim_order",
    "claim_recall": "claim_order",
    "faithfulness_recall": "citation_faithfulness_order",
    "faithfulness_precision": "citation_faithfulness_order",
    "citation_em_f1": "citation_similarity_order",
    "citation_nli": "citation_similarity_order",
}


def read_items(data):
    """For each of the 40 items, its four responses and the expert's orders."""
    folder = data / "aquaechr-sample"
    corpus = {row["passage_id"]: row for row in CorpusReader([folder / "echr_case_paragraphs.csv"]).passages()}

    def statement(text, citations):
        names = dict.fromkeys(paragraph_id(cited["case_id"], cited["paragraph_number"]) for cited in citations)
        return Statement(text, tuple(Passage(name, corpus[name]["text"]) for name in names))

    for item in (item for file in sorted(folder.glob("expert_*.json")) for item in json.loads(file.read_bytes())):
        gold = [paragraph_id(case["case_id"], n) for case in item["citations"] for n in case["paragraph_numbers"]]
        reference, responses = Reference.of({"answer": item["answer"], "gold": gold}, map(corpus.get, gold)), []
        for answer in item["generations"]:
            rows = answer["sentences_with_citations"]
            sentences = tuple(statement(strip_citations(row["sentence"]).strip(), row["citations"]) for row in rows)
            whole = statement(answer["answer"], [c for row in rows for c in row["citations"]])
            responses.append(Response(whole, sentences, reference))
        yield responses, item["annotation"]


def agreement(values, orders):
    """Spearman's correlation over all answers of their ranks within an item, by the metric and by the expert."""
    ranks = [rankdata(rankdata(side, axis=1)) for side in (-np.array(values), np.array(orders, dtype=int))]
    return np.corrcoef(ranks)[0, 1]
