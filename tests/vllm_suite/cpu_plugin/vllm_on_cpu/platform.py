from unittest.mock import patch

from vllm.platforms.cpu import CpuPlatform

from vllm_on_cpu import bookkeeping, gated_delta_rule


class PlatformWithoutTriton(CpuPlatform):
    """vLLM has a model runner that needs no Triton, and would use it only on other processors than x86."""

    @classmethod
    def uses_standalone_cpu_model_runner(cls):
        return True

    @classmethod
    def register_triton_kernel_overrides(cls):
        """Install the missing operations. vLLM calls this in every worker process."""
        from vllm import _cpu_ops  # this imports the platform as it loads

        super().register_triton_kernel_overrides()
        _cpu_ops.chunk_gated_delta_rule_cpu = gated_delta_rule.chunk_gated_delta_rule_cpu
        for name in dir(bookkeeping):
            if name.endswith("_cpu"):
                setattr(_cpu_ops, name, getattr(bookkeeping, name))

    @classmethod
    def check_and_update_config(cls, vllm_config):
        from vllm.config import CompilationMode

        vllm_config.cache_config.block_size = 32  # the smallest that the CPU's attention takes
        vllm_config.compilation_config.mode = CompilationMode.NONE
        vllm_config.kernel_config.enable_jit_warmup = False
        with patch("vllm.triton_utils.HAS_TRITON", True):
            super().check_and_update_config(vllm_config)
