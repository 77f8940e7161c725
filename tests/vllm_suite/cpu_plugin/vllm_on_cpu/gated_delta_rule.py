"""Adapts the CPU build's gated delta rule kernel, which predates vLLM 0.36's state checkpoints."""

import torch


def chunk_gated_delta_rule_cpu(*, checkpoint_offsets=None, checkpoint_slots=None, **arguments):
    """Save each sequence's state after `checkpoint_offsets` tokens in `checkpoint_slots`, then run the kernel."""
    kernel = torch.ops._C.chunk_gated_delta_rule_cpu
    states, starts, indices = (arguments[name] for name in ("initial_state", "cu_seqlens", "initial_state_indices"))
    for row, offset in enumerate([] if checkpoint_offsets is None else checkpoint_offsets.tolist()):
        if offset > 0:
            slot, start = int(checkpoint_slots[row]), int(starts[row])
            states[slot] = states[indices[row]]
            prefix = {
                name: arguments[name][:, start : start + offset] for name in ("query", "key", "value", "g", "beta")
            }
            prefix["cu_seqlens"] = starts.new_tensor([0, offset])
            prefix["initial_state_indices"] = indices.new_tensor([slot])
            kernel(**arguments | prefix)
    return kernel(**arguments)
