"""The operations that vLLM 0.36 has and the CPU build's kernels lack. They move ids, and compute no score.

A step packs its requests' tokens into one row. `requests` gives each one's place in vLLM's state, and `starts` where
its tokens begin in the row.
"""

import torch


def _packed(requests, starts):
    """Each request's place in the state, and its slice of the row."""
    bounds = starts.tolist()
    return [(request, slice(bounds[n], bounds[n + 1])) for n, request in enumerate(requests.tolist())]


def gather_block_table_cpu(table, output, requests, used, _):
    for row, request in enumerate(requests.tolist()):
        output[row, : used[request]] = table[request, : used[request]]


def compute_slot_mapping_cpu(table, slots, requests, starts, positions, block_size, enabled, padding):
    slots.fill_(padding)
    for request, span in _packed(requests, starts) if enabled else ():
        slots[span] = table[request, positions[span] // block_size] * block_size + positions[span] % block_size


def prepare_prefill_inputs_cpu(ids, following, requests, starts, tokens, prompt_lengths, computed):
    for request, span in _packed(requests, starts):
        if computed[request] < prompt_lengths[request]:
            end = computed[request] + span.stop - span.start
            ids[span] = tokens[request, computed[request] : end]
            if end < prompt_lengths[request]:
                following[..., request] = tokens[request, end]


def get_prompt_logprobs_token_ids_cpu(count, starts, requests, computed, tokens):
    targets = torch.zeros(count, dtype=torch.int64)
    for request, span in _packed(requests, starts):
        following = tokens[request, computed[request] + 1 :][: span.stop - span.start]
        targets[span][: len(following)] = following
    return targets


def prepare_pos_seq_lens_cpu(requests, starts, computed, positions, lengths):
    lengths.zero_()
    for row, (request, span) in enumerate(_packed(requests, starts)):
        lengths[row] = computed[request] + span.stop - span.start
        positions[span] = torch.arange(computed[request], lengths[row])


def prepare_mrope_positions_cpu(positions, _prefill_positions, _deltas, requests, starts, _prompt_lengths, computed):
    """In a text-only sequence, a token's position is its index in every dimension."""
    for request, span in _packed(requests, starts):
        positions[:, span] = torch.arange(span.stop - span.start) + computed[request]


def combine_sampled_and_draft_tokens_cpu(ids, requests, last_sampled, starts, lengths, prompt_lengths, *_):
    """Nothing is drafted here, so each request has logits for its last token alone."""
    for row, (request, span) in enumerate(_packed(requests, starts)):
        if lengths[row] > prompt_lengths[request]:
            ids[span.stop - 1] = last_sampled[request]
    return starts[1 : len(requests) + 1].long() - 1


def post_update_cpu(requests, computed, last_sampled, _counts, sampled, has_sampled, _, starts, tokens, lengths):
    for row, (request, span) in enumerate(_packed(requests, starts)):
        if request < 0:
            continue
        computed[request] += span.stop - span.start
        if has_sampled[row]:
            last_sampled[request] = tokens[request, lengths[request]] = int(sampled[row, 0])
            lengths[request] += 1


def gumbel_sample_cpu(logits, *_):
    """attrirank only ever asks for a temperature of 0."""
    return logits.argmax(-1)
