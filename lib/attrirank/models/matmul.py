"""Matrix products on a CPU, for inference."""

import torch
from torch import Tensor, nn

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
"""oneDNN uses AVX-512 on any maker's CPU. MKL, which torch takes for float32, is half as fast on AMD's."""
_FEW_ROWS = 64


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear` for a matrix of rows, by the fastest way, and with no gradient."""
    if HAS_ONEDNN:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
        return result
    if rows.dtype == torch.bfloat16:  # without oneDNN, torch's own loops take eight times as long for the same sums
        return product(rows.float(), weight.float(), None if bias is None else bias.float()).to(rows.dtype)
    if bias is None and len(rows) <= _FEW_ROWS:  # MKL is over twice as fast with few rows on the right
        return (weight @ rows.T).T.contiguous()
    return nn.functional.linear(rows, weight, bias)
