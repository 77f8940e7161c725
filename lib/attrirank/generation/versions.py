"""Fingerprint inputs that invalidate stored work only for the models whose prompts or answers a release changed.

Nothing here imports torch or loads a tokenizer, so the driver can call it.
"""

from typing import Any

from attrirank.config.settings import ModelSettings
from attrirank.models.chat_template import TEMPLATE_VARIABLES, read_chat_template, render_chat_markup
from attrirank.models.hub import Model
from attrirank.storage.shards import Shard
from attrirank.text.reasoning import has_reasoning

_SPECIAL_TOKENS = {f"{name}_token": f"<{name}>" for name in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")}
_CONTENT_PARTS_REPR = ("[{'type': ", "[{'text': ", "[{'thinking': ")


def get_prompt_version(model: Model, settings: ModelSettings) -> dict[str, int]:
    """Return the entry to merge into the settings of a fingerprint. It is empty for version 1.

    A model's prompts have version 2 if they differ from its chat template's own rendering (by a fixed date or
    skipped reasoning), or if `text_config` limits its window.
    """
    text_config = model.config().get("text_config") or {}
    is_window_limited = text_config.get("max_position_embeddings", settings.window) < settings.window
    return {"prompt_version": 2} if is_window_limited or _is_rendering_adjusted(model, settings.template) else {}


def has_unparsed_answers(answers: Shard) -> bool:
    """Whether a finished shard has an answer that contains reasoning or is the repr of a list of content parts."""
    if not answers.is_finished:
        return False
    texts = answers.read("answer")["answer"].to_pylist()
    return any(has_reasoning(text) or text.startswith(_CONTENT_PARTS_REPR) for text in texts)


def _is_rendering_adjusted(model: Model, message: str) -> bool:
    if not (chat_template := read_chat_template(model.tokenizer_folder())):
        return False
    user_turn = {"role": "user", "content": message}
    unadjusted = _render([user_turn], chat_template=chat_template, add_generation_prompt=True, **TEMPLATE_VARIABLES)
    return render_chat_markup(_render, chat_template, message).prompt != unadjusted


def _render(messages: list[dict[str, str]], /, **options: Any) -> str:
    from transformers.utils.chat_template_utils import render_jinja_template

    texts, _ = render_jinja_template([messages], **_SPECIAL_TOKENS, **options)
    return str(texts[0])
