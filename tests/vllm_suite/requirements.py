"""Prints vLLM's requirements, less the torch packages and what only a GPU needs."""

import re
from importlib.metadata import requires

LEFT_OUT = (
    r"torch|nvidia|nvtx|PyNv|flashinfer|tilelang|apache-tvm|fastsafetensors|instanttensor|quack|tokenspeed|humming"
)

if __name__ == "__main__":
    for requirement in requires("vllm"):
        if not re.match(LEFT_OUT, requirement) and "extra ==" not in requirement:
            print(requirement)
