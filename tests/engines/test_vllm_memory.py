from types import SimpleNamespace

import pytest

from attrirank import InputError
from attrirank.engines.vllm.memory import compute_kv_cache_bytes

LLAMA_8B = {"model_type": "llama", "dtype": "bfloat16", "num_hidden_layers": 32, "num_key_value_heads": 8}


def make_model(config, weight_bytes=16e9):
    return SimpleNamespace(name="example", config=lambda: config, weight_bytes=lambda: weight_bytes)


def test_engines_that_share_a_gpu_are_each_told_the_size_of_their_cache():
    assert compute_kv_cache_bytes(make_model(LLAMA_8B), "bfloat16", 8192, 40e9) == 15e9
    assert compute_kv_cache_bytes(make_model(LLAMA_8B), "float32", 8192, 40e9) == 3e9
    with pytest.raises(InputError, match="example does not fit its share"):
        compute_kv_cache_bytes(make_model(LLAMA_8B), "bfloat16", 8192, 16e9)


@pytest.mark.parametrize(
    ("config", "bytes_per_token"),
    [
        (LLAMA_8B, 32 * 8 * 128 * 4),
        ({"model_type": "gpt2"}, 12 * 12 * 64 * 4),
        # These rely on the defaults of their text_config, as Gemma 3's published config.json does.
        ({"model_type": "mistral3"}, 40 * 8 * 128 * 4),
        ({"model_type": "gemma3"}, 26 * 4 * 256 * 4),
        ({"model_type": "gemma4"}, (25 * 256 + 5 * 512) * 4 * 4),
        ({"model_type": "qwen3_5"}, 8 * 4 * 256 * 4),
    ],
)
def test_the_cache_holds_one_sequence_of_the_window(config, bytes_per_token):
    model = make_model(config)
    max_window = int(15e9 // bytes_per_token)
    assert compute_kv_cache_bytes(model, "bfloat16", max_window, 40e9) == 15e9
    with pytest.raises(InputError, match=f"window={max_window + 1} tokens need 40.0 GB"):
        compute_kv_cache_bytes(model, "bfloat16", max_window + 1, 40e9)


def test_a_model_without_attention_needs_no_cache_per_token():
    assert compute_kv_cache_bytes(make_model({"model_type": "mamba"}), "bfloat16", 10**9, 40e9) == 15e9
