"""Starts one vLLM engine and scores prompts. vLLM's global state allows only one engine per process.

Reads a JSON request from standard input. Writes a marker line to standard error after start-up, and the result as JSON
to the file named by the first argument.
"""

import json
import logging
import sys
from pathlib import Path

from attrirank.engines.vllm.engine import VllmEngine
from attrirank.models.hub import Model

if __name__ == "__main__":
    request = json.load(sys.stdin)
    engine = VllmEngine.load(Model.find(request["model"]), request["dtype"], 1024, request["worker_count"])
    print("STARTED", file=sys.stderr, flush=True)
    result = {
        "scores": engine.score(request["prompts"], request["answer"]).tolist(),
        "cached_tokens": engine.counts["cached_tokens"],
        "block_size": engine._llm.llm_engine.vllm_config.cache_config.block_size,
        "log_levels": [
            logging.getLogger("vllm").level,
            *engine._llm.collective_rpc(lambda _: logging.getLogger("vllm").level),
        ],
    }
    Path(sys.argv[1]).write_text(json.dumps(result))
