from hypothesis import given, settings
from hypothesis import strategies as st

from attrirank.attribution.estimators.clime import CLime
from attrirank.engines.prefix_tree import pack, walk
from attrirank.generation.prompt import Prompt

tokens = st.lists(st.integers(0, 2), min_size=1, max_size=8)


@settings(derandomize=True, deadline=None)
@given(st.lists(tokens, min_size=1, max_size=8), tokens, st.integers(1, 9), st.integers(1, 9))
def test_every_wanted_row_sees_exactly_its_own_prompt(prompts, answer, size, longest):
    order, branches = walk(prompts, answer)
    sequence, contexts = [], []
    for batch in pack(branches, size, longest):
        assert sum(len(branch.tokens) for branch in batch) <= size
        for branch in batch:
            assert len(branch.tokens) <= longest
            sequence[branch.start :] = branch.tokens
            contexts += [sequence[:end] for end in range(len(sequence) - branch.wanted + 1, len(sequence) + 1)]
    assert contexts == [prompts[index] + answer[:done] for index in order for done in range(len(answer))]


def test_c_lime_encodes_175_passages_and_the_head_once():
    prompt = Prompt([100], [[position] for position in range(10)], [200], [], 0)
    _, branches = walk([prompt.tokens(subset) for subset in CLime().subsets(10)], [7])
    encoded = [token for branch in branches for token in branch.tokens]
    assert sum(token < 10 for token in encoded) == 175
    assert encoded.count(100) == 1
