"""Checks the audit's reliance on sentences against removing them, beside context-cite if that is installed.

Each case has three paragraphs, and an answer of three model-written sentences that each paraphrase one sentence of
them. Each method ranks the paragraphs' sentences for each sentence of the answer. Its first one and first three are
then taken out of the prompt's text, and plain forward passes in float32 give the fall in log-probability.

context-cite belongs in an environment of its own, which also has attrirank's dependencies.
"""

import time
from functools import cache
from importlib.util import find_spec
from itertools import accumulate
from unittest.mock import patch

import numpy as np
import torch
from audit_cases import audit_cases
from common import SMALL_MODEL, machine, parser, print_table, remembered
from transformers import AutoModelForCausalLM, AutoTokenizer

from attrirank import LanguageModel, Question
from attrirank.auditing.reliance import Attributed, measure_reliance
from attrirank.auditing.sources import quotes_of
from attrirank.config.settings import TEMPLATE
from attrirank.generation.answer import Answer
from attrirank.models.hub import Model

QUESTION = "What do the judgments say?"


class Case:
    """`claims` are pairs of a question whose answer copies a sentence, and one whose answer paraphrases it."""

    def __init__(self, claims):
        self.passages = tuple(next(p for p in copy.passages if p.id == copy.id) for copy, _ in claims)
        self.sentences = [paraphrase.answer for _, paraphrase in claims]
        self.quotes = [quote for passage in self.passages for quote in quotes_of(passage.id, passage.text)]
        self.sources = [(copy.id, copy.answer[:30]) for copy, _ in claims]

    def context(self, kept):
        texts = {passage.id: [] for passage in self.passages}
        for quote, is_kept in zip(self.quotes, kept, strict=True):
            texts[quote.passage_id] += [quote.text] if is_kept else []
        return "\n".join(" ".join([f"[Doc {n}]:", *parts]) for n, parts in enumerate(texts.values(), 1))

    def prompt(self, tokenizer, kept):
        turn = {"role": "user", "content": TEMPLATE.format(passages=self.context(kept), question=QUESTION)}
        return tokenizer.apply_chat_template([turn], tokenize=False, add_generation_prompt=True)


def ours(case, options):
    model = language_model(options.model, options.dtype)
    started = time.process_time()
    answer = Answer.given(model.prompts, Question("", QUESTION, case.passages, " ".join(case.sentences)))
    scores = model.attribute_answers([answer])[0].token_scores
    [found] = measure_reliance(model, [Attributed(answer, [p.id for p in case.passages], scores, case.sentences)])
    return [[dict(one.sentences).get(quote, 0) for quote in case.quotes] for one in found], started


def context_cite(case, options):
    with patch("nltk.download"):  # it would fetch a sentence splitter as it is imported, and is given ours
        from context_cite import ContextCiter
        from context_cite.context_partitioner import SimpleContextPartitioner

    everything = [True] * len(case.quotes)

    class Sentences(SimpleContextPartitioner):
        parts = tuple(quote.text for quote in case.quotes)

        def get_context(self, mask=None):
            return case.context(everything if mask is None else mask)

    (network, tokenizer), context = plain_model(options.model, options.dtype), case.context(everything)
    started, template = time.process_time(), TEMPLATE.format(passages="{context}", question="{query}")
    citer = ContextCiter(
        network, tokenizer, context, QUESTION, prompt_template=template, partitioner=Sentences(context)
    )
    citer._cache["output"] = case.prompt(tokenizer, everything) + " ".join(case.sentences)  # it takes no given answer
    starts = accumulate((len(sentence) + 1 for sentence in case.sentences), initial=0)
    spans = [(start, start + len(sentence)) for start, sentence in zip(starts, case.sentences, strict=False)]
    return [citer.get_attributions(*span, verbose=False).tolist() for span in spans], started


@cache
def language_model(name, dtype):
    return LanguageModel(name, dtype=dtype, method="loo")


@cache
def plain_model(name, dtype):
    folder = Model.find(name).folder()
    return AutoModelForCausalLM.from_pretrained(folder, dtype=dtype), AutoTokenizer.from_pretrained(folder)


@cache
@torch.inference_mode()
def log_probabilities(name, case, removed):
    """The mean of each sentence of the answer."""
    network, tokenizer = plain_model(name, "float32")
    prompt = case.prompt(tokenizer, [place not in removed for place in range(len(case.quotes))])
    texts = [prompt, case.sentences[0], *(f" {sentence}" for sentence in case.sentences[1:])]
    before, *parts = tokenizer(texts, add_special_tokens=False).input_ids
    answer = [token for part in parts for token in part]
    logits = network(torch.tensor([before + answer[:-1]]), logits_to_keep=len(answer)).logits[0]
    return [part.mean().item() for part in logits.log_softmax(1)[range(len(answer)), answer].split([*map(len, parts)])]


def measure(method, case, options):
    scores, started = method(case, options)
    seconds, rows = time.process_time() - started, []
    for number, (row, (passage_id, opening)) in enumerate(zip(scores, case.sources, strict=True)):
        ranked = np.argsort(row)[::-1].tolist()
        whole, *less = (log_probabilities(options.model, case, frozenset(ranked[:k]))[number] for k in (0, 1, 3))
        top = case.quotes[ranked[0]]
        is_source = top.passage_id == passage_id and opening in top.text
        rows.append([is_source, whole - less[0], whole - less[1], seconds, abs(row[ranked[0]] - whole + less[0])])
    return rows


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--model", default=SMALL_MODEL)
    arguments.add_argument("--cases", type=int, default=3)
    options = arguments.parse_args()
    found = list(audit_cases(options.data, "report"))
    claims = list(
        zip(*([q for kind, q in found if kind == k] for k in ("copied", "paraphrased, citing nothing")), strict=True)
    )
    cases = [Case(claims[first : first + 3]) for first in range(0, 3 * options.cases, 3)]
    print(
        f"{machine()}, {options.dtype}, {options.model}, {np.mean([len(c.quotes) for c in cases]):.0f} sentences a case"
    )
    table = []
    for method in [ours, context_cite] if find_spec("context_cite") else [ours]:
        rows = [
            row
            for number, case in enumerate(cases)
            for row in remembered(
                options, [method.__name__, options.model, number], lambda m=method, c=case: measure(m, c, options)
            )
        ]
        source, one, three, seconds, error = np.mean(rows, axis=0)
        table.append([method.__name__, f"{source:.0%}", f"{one:.2f}", f"{three:.2f}", f"{seconds:.1f}"])
        table[-1].append(f"{error:.3f}" if method is ours else "")
    columns = ["First is the source", "Fall without the first", "Without three", "CPU seconds a case", "Score's error"]
    print_table(["Method", *columns], table)


if __name__ == "__main__":
    main()
