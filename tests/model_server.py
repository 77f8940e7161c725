"""A server with OpenAI's API, whose faults a test chooses. It scores with a real model, in plain forward passes."""

import asyncio
from contextlib import contextmanager

import torch
from servers import serving
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from transformers import AutoModelForCausalLM, AutoTokenizer

KEY = "sk-made-up-for-a-test"
ANSWER = "The claim lapses after two years [Doc 1]."


def error(status, message="No.", headers=None, **details):
    return JSONResponse({"error": {"message": message, **details}}, status, headers)


class ModelServer:
    """Without a model's `folder`, it only chats. `fault` may give a reply in place of a request's own."""

    def __init__(self, folder=None):
        self.requests, self.keys, self.most_open, self._open = [], set(), 0, 0
        self.fault = self.tamper = lambda body: None
        self.count_tokens = lambda text: 0
        """Gives `usage.prompt_tokens` for a chat request's message."""
        if folder:
            self._model = AutoModelForCausalLM.from_pretrained(folder)
            self._tokenizer = AutoTokenizer.from_pretrained(folder)
        routes = {"chat/completions": self._chat} | ({"completions": self._complete} if folder else {})
        self._app = Starlette(routes=[self._route(path, reply) for path, reply in routes.items()])

    @contextmanager
    def running(self):
        with serving(self._app) as url:
            self.url = f"{url}/v1"
            yield self

    def _route(self, path, reply):
        async def endpoint(request):
            self.requests.append(body := await request.json())
            self.keys.add(request.headers.get("authorization"))
            self._open += 1
            self.most_open = max(self.most_open, self._open)
            await asyncio.sleep(0.01)
            self._open -= 1
            if faulty := self.fault(body):
                return faulty
            self.tamper(replied := reply(body))
            return JSONResponse(replied)

        return Route(f"/v1/{path}", endpoint, methods=["POST"])

    def _chat(self, body):
        choice = {"message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
        text = "".join(message["content"] for message in body.get("messages", []))
        return {"choices": [choice], "usage": {"prompt_tokens": self.count_tokens(text)}}

    @torch.no_grad()
    def _complete(self, body):
        ids = self._tokenizer.encode(body["prompt"]) if isinstance(body["prompt"], str) else body["prompt"]
        choice = {"text": ANSWER, "finish_reason": "length"}
        if body.get("echo"):
            logprobs = self._model(torch.tensor([ids])).logits[0, :-1].log_softmax(-1)[range(len(ids) - 1), ids[1:]]
            choice["text"] = self._tokenizer.decode(ids) + "!"
            choice["logprobs"] = {"token_logprobs": [None, *logprobs.tolist(), -1.0]}
        return {"choices": [choice], "usage": {"prompt_tokens": len(ids)}}
