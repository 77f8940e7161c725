"""Lets the official vLLM run on the kernels of an earlier CPU build. Its scheduler, cache and requests are its own."""


def platform_name():
    return "vllm_on_cpu.platform.PlatformWithoutTriton"
