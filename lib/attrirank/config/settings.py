"""Every setting, its default and its meaning."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from attrirank.config.choices import (
    ENGINE_NAMES,
    LABEL_SOURCE_NAMES,
    METHOD_NAMES,
    MODEL_FREE_LABEL_SOURCE_NAMES,
    create_name_validator,
)
from attrirank.config.stages import STAGES
from attrirank.errors import InputError
from attrirank.hashing import fingerprint

TEMPLATE = """\
You are a legal researcher. Answer the question from the documents below. End each sentence with the documents \
that support it, written as [Doc 1] or [Doc 1, Doc 2].

{passages}

Question: {question}"""

Metric = Literal[
    "rouge_l",
    "bertscore",
    "claim_recall",
    "faithfulness_recall",
    "faithfulness_precision",
    "citation_em_f1",
    "citation_nli",
]
JUDGED = ("claim_recall", "faithfulness_recall", "faithfulness_precision", "citation_nli")
AUDIT_JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
INPUT_PATHS = ("corpus", "questions", "qrels", "candidates")
Positive = Annotated[int, Field(ge=1)]
Count = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(gt=0, le=1)]
Method = Annotated[str, create_name_validator("method", METHOD_NAMES)]


class Settings(BaseModel):
    """Frozen, validated settings that reject unknown keys."""

    model_config = ConfigDict(
        frozen=True, validate_default=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False
    )

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        """Validate `values`, or raise an `InputError` that names each bad setting."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = []
            for problem in error.errors():
                key = ".".join(map(str, problem["loc"][:1]))
                message = problem["msg"].removeprefix("Value error, ")
                if problem["type"] == "extra_forbidden":
                    message = f"there is no such setting (there are: {', '.join(cls.model_fields)})"
                problems.append(f"Setting {key}: {message}" if key else message)
            raise InputError("\n".join(problems)) from None


class ModelSettings(Settings):
    """How one language model answers and is attributed."""

    engine: Annotated[str, create_name_validator("engine", ("auto", *ENGINE_NAMES))] = "auto"
    """auto, torch, vllm or openai. auto takes openai if there is a server, or vLLM if it is installed and has a GPU."""
    server: str = ""
    """The address of an OpenAI-compatible API, such as http://127.0.0.1:8000/v1. It is sent your text."""
    server_requests: Positive = 8
    """The most requests that one worker has open at the server."""
    tokenizer: str = ""
    """For a server that scores, the name on the Hub or the folder of its model, if it calls that something else."""
    attributor: str = Field("auto", min_length=1)
    """What scores for a model on a server: server, or a local model. auto takes the server if it can score."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """auto, float32 or bfloat16. auto takes bfloat16 where that is faster."""
    method: Method = "clime"
    """clime removes each passage and each pair, and loo each passage. masked only hides each from the answer."""
    template: str = TEMPLATE
    """The user's turn of the prompt. It holds {passages} once, and {question}."""
    show_sources: bool = True
    """Each passage in the prompt stands under its source, such as "Case name, dissenting opinion, § 4"."""
    citations: Literal["auto", "model"] = "auto"
    """auto adds the citations that it finds support for, if an answer has none. model leaves each as written."""
    answer_tokens: Positive = 128
    """The longest answer that a model may write."""
    passage_tokens: Count = 0
    """The most tokens of one passage that a model is shown. 0 cuts only what the window cannot hold."""
    window: Positive = 8192
    """The most tokens of a prompt and its answer. A model's own limit applies if it is lower."""
    gpus: Annotated[float, Field(gt=0)] = 1
    """GPUs for each copy of a language model: a fraction of one, or with vLLM several, for tensor parallelism."""
    seed: Count = 0
    """Seeds the folds, the shuffles, the training order and the sampled pairs of passages."""

    @model_validator(mode="before")
    @classmethod
    def _server_chooses_engine(cls, values: dict[str, Any]) -> dict[str, Any]:
        is_open = values.get("server") and values.get("engine", "auto") == "auto"
        return values | {"engine": "openai"} if is_open else values

    @field_validator("server")
    @classmethod
    def _is_a_bare_address(cls, server: str) -> str:
        """Settings are stored, so an address must not hold a secret. Nor may the message repeat one."""
        if server and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#@]*)?", server):
            raise ValueError(
                "it takes an address with no password or query, such as http://127.0.0.1:8000/v1. "
                "A key goes in the variable ATTRIRANK_SERVER_KEY."
            )
        return server.rstrip("/")

    @field_validator("template")
    @classmethod
    def _has_placeholders(cls, template: str) -> str:
        if template.count("{passages}") != 1 or "{question}" not in template:
            raise ValueError("it must hold {passages} exactly once, and {question}")
        return template

    @field_validator("gpus")
    @classmethod
    def _is_a_share_or_whole(cls, gpus: float) -> float:
        if gpus > 1 and gpus % 1:
            raise ValueError("above 1, it must be a whole number")
        return gpus

    @model_validator(mode="after")
    def _engine_has_server(self) -> Self:
        if self.engine == "openai" and not self.server:
            raise ValueError("The engine openai needs an address. Set server, as in server=http://127.0.0.1:8000/v1")
        if self.server and self.engine != "openai":
            raise ValueError(f"The engine {self.engine} uses no server. Set engine=openai, or leave server empty.")
        return self

    @model_validator(mode="after")
    def _engine_can_mask(self) -> Self:
        if self.engine != "auto" and not self.allows(self.engine):
            raise ValueError(f"The method {self.method} needs the torch engine: {self.engine} cannot hide tokens")
        return self

    @property
    def needs_masks(self) -> bool:
        """Whether the method hides tokens."""
        return self.method == "masked"

    def allows(self, engine: str) -> bool:
        """Whether that engine can do the method."""
        return engine == "torch" or not self.needs_masks


class MetricSettings(Settings):
    """How answers are scored."""

    metrics: tuple[Metric, ...] = get_args(Metric)
    """The metrics of answers. Each is left out where its reference is missing."""
    judge: str = "cross-encoder/nli-deberta-v3-small"
    """The model that says whether one text entails another: an NLI classifier, or a T5 like TrueTeacher."""
    bertscore_model: str = "distilbert/distilbert-base-uncased"
    """The model whose token embeddings BERTScore compares."""
    bertscore_layer: Positive = 5
    """The layer that those embeddings come from."""

    def metric_models(self) -> list[str]:
        """The models that `metrics` need."""
        models = [] if set(JUDGED).isdisjoint(self.metrics) else [self.judge]
        return [*models, self.bertscore_model] if "bertscore" in self.metrics else models


class Recipe(Settings):
    """What a re-ranker learns from, and how."""

    labels: Annotated[str, create_name_validator("source of labels", LABEL_SOURCE_NAMES)] = "auto"
    """gold; overlap with the reference; retrieved, for the rank; attribution by reference, own or paper; or auto."""
    reference_tokens: Positive = 256
    """The most tokens of a reference answer that are attributed."""
    label_passages: Count = 0
    """Passages of each pool to label. 0 labels the first top_k, or all where a listwise fit needs no model for it."""
    loss: Literal["listwise", "mse"] = "listwise"
    """listwise learns which of a question's passages are best, and mse the labels themselves."""
    scaling: Literal["question", "all"] = "question"
    """For mse: standardise the labels within each question, or over all pairs."""
    epochs: Positive = 1
    """Passes of a fit over its pairs."""
    batch_size: Positive = 16
    """Pairs in one step of a fit. A listwise fit takes whole questions, with up to 12 pairs each."""
    learning_rate: Annotated[float, Field(gt=0)] = 2e-5
    """The peak learning rate of a fit of every weight. A fit that leaves layers frozen takes five times that."""
    frozen_share: Annotated[float, Field(ge=0, lt=1)] = 0.67
    """The share of the re-ranker's layers, from the first, that a fit leaves as they are. 0 fits every weight."""


class Config(ModelSettings, Recipe, MetricSettings):
    """The settings of a run. The defaults are the `cpu` preset."""

    method: Method = "loo"
    """How answers are attributed for the report, and for labels=paper: clime, loo (a quarter of its cost) or masked."""
    corpus: str = ""
    """The passages: a table, a document, or a folder of them. Empty, if the questions bring their own."""
    questions: str = ""
    """The questions: a table, or a folder of them."""
    qrels: str = ""
    """Gold passages as TREC or BEIR qrels. If empty, a gold column is used, or else qrels beside the questions."""
    candidates: str = ""
    """A TREC run from your own retriever, whose pools are then used as they are."""
    corpus_columns: str = ""
    """Your names for the corpus's columns, if they are unusual, as in: id=uid, text=body"""
    question_columns: str = ""
    """Likewise for the questions, as in: question=prompt, gold=sources"""
    limit: Count = 0
    """Use only the first questions. 0 uses all."""
    answers: Literal["model", "given"] = "model"
    """What the goal attributions attributes: the model's answer, or the answer that is given with a question."""
    audit_judge: str = AUDIT_JUDGE
    """The model whose verdicts the goal attributions and ask give: an NLI classifier with a label for contradiction."""
    resolve_citations: bool = True
    """A question with no gold passages takes the paragraphs that its reference answer cites, as in A v. B, § 37."""
    allow_missing_gold: bool = False
    """Accept gold passages that are not in the corpus. They count as never found."""
    models: tuple[str, ...] = Field(
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"), min_length=1
    )
    """The language models: names on the Hugging Face Hub or on the server, or folders."""
    retriever: Literal["dense", "bm25", "hybrid"] = "hybrid"
    """dense, bm25, or hybrid for the sum of both, with a passage's neighbours and the passages that cite it."""
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The sentence-transformers model that retrieves."""
    query_prefix: str = "auto"
    """What the encoder reads before a question. auto takes that of its family, such as E5, or its saved prompt."""
    passage_prefix: str = "auto"
    """Likewise before a passage."""
    index: Literal["exact", "approximate"] = "exact"
    """exact, or approximate for a faster dense search, whose recall the run measures."""
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    """The cross-encoder that training starts from."""
    int8: bool = False
    """On a CPU, embed and re-rank in 8-bit integers, which is faster and a little less exact. For BERT models."""
    arms: tuple[str, ...] = ("random", "untrained", "transferred", "blended")
    """Orders to compare beside similarity and reranked: random, untrained, transferred, blended or a CrossEncoder."""
    pool: Positive = 50
    """Passages retrieved for a question, and re-ranked."""
    top_k: Positive = 10
    """Passages in a prompt."""
    folds: Annotated[int, Field(ge=2)] = 5
    """Folds of the cross-validation."""
    shard_size: Count = 0
    """Questions in a shard, which one worker does in one go. 0 chooses from their number and the hardware."""
    workers: Count = 0
    """Workers of a stage. 0 chooses from the CPUs, GPUs and memory."""
    stage_workers: dict[Annotated[str, create_name_validator("stage", STAGES.names)], Positive] = {}
    """Workers of single stages, as in: { attribute = 16, index = 2 }"""
    autoscale: bool = False
    """On a cluster that grows, start with the nodes that there are, and ask for more until a pool has its workers."""
    fit_gpus: Share = 0.25
    """The share of a GPU for each worker that fits or applies a re-ranker."""
    judge_gpus: Share = 1
    """The share of a GPU for each worker that judges answers."""
    fit_workers: Positive = 1
    """Workers that share each fit. Above 1, they use DeepSpeed ZeRO, and each takes a whole GPU."""
    zero_stage: Annotated[int, Field(ge=1, le=2)] = 2
    """ZeRO splits the optimiser's state at stage 1, and the gradients too at stage 2."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """auto, cpu or gpu. auto takes the GPUs if there are any."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.top_k > self.pool:
            raise ValueError(f"top_k ({self.top_k}) cannot be larger than pool ({self.pool})")
        if self.label_passages and not self.top_k <= self.label_passages <= self.pool:
            raise ValueError(f"label_passages must lie between top_k ({self.top_k}) and pool ({self.pool})")
        if self.labels == "paper" and self.labelled != self.top_k:
            raise ValueError(f"labels={self.labels} labels the passages of one prompt, so it takes no label_passages")
        if len(set(self.models)) < len(self.models):
            raise ValueError("A model is named twice")
        if self.autoscale and (not self.workers or self.device == "auto"):
            raise ValueError("autoscale needs workers, as the most to ask for, and device=gpu or device=cpu")
        return self

    @property
    def labelled(self) -> int:
        """How many passages of a pool get a label."""
        are_free = self.loss == "listwise" and self.labels in MODEL_FREE_LABEL_SOURCE_NAMES
        return self.label_passages or (self.pool if are_free else self.top_k)

    @property
    def encoder_dtype(self) -> str:
        """What the encoder and the cross-encoders compute in, except during a fit."""
        return "int8" if self.int8 else self.dtype

    def inputs(self) -> dict[str, str]:
        """The path of each input that is given, by its setting."""
        return {setting: path for setting in INPUT_PATHS if (path := getattr(self, setting))}

    def other_model(self, model: str) -> str:
        """The model that `model` is compared with: the next, or after the last the first."""
        return self.models[(self.models.index(model) + 1) % len(self.models)]

    def model_settings(self) -> dict[str, Any]:
        """The settings that concern one language model."""
        return self.model_dump(include=set(ModelSettings.model_fields))

    def short_name(self, model: str) -> str:
        """A model's name in file names: its last part, made unique if two models share that."""
        name = model.rpartition("/")[2]
        namesakes = sum(other.rpartition("/")[2].lower() == name.lower() for other in self.models)
        return name if namesakes == 1 else f"{name}-{fingerprint(model)[:6]}"

    def pick_model(self, name: str | None) -> str:
        """The model with that name, short name or folder; or the first."""
        for model in self.models:
            if name is None or name in (model, self.short_name(model)) or str(Path(name).resolve()) == model:
                return model
        raise InputError(f"The run has no model {name} (it has: {', '.join(self.models)})")
