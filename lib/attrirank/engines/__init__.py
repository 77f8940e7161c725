"""The engines that run a language model."""

from attrirank.engines.base import EngineKind
from attrirank.engines.openai import OpenAi
from attrirank.engines.torch import Torch
from attrirank.engines.vllm import Vllm
from attrirank.registry import Registry

ENGINES = Registry[EngineKind]("engine", Vllm(), Torch(), OpenAi())
"""`engine=auto` takes the first that suits."""
