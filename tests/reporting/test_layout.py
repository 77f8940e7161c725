"""What the pages work out before a browser sees them."""

from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from attrirank.reporting import explorer
from attrirank.reporting.citations import cited_sentences
from attrirank.reporting.plots import Axis, Mark
from attrirank.types import Passage

seeded = settings(derandomize=True, deadline=None)


@seeded
@given(st.lists(st.floats(-1000, 1000), max_size=5))
def test_an_axis_holds_zero_and_every_value_on_a_few_ticks(values):
    axis = Axis.covering("", [Mark("", value, None, "") for value in values])
    assert (0 in axis.ticks, 2 <= len(axis.ticks) <= 5) == (True, True)
    assert all(7.9 <= float(axis.x(value).removesuffix("%")) <= 92.1 for value in values)


@seeded
@given(drawn=st.lists(st.tuples(st.integers(0, 9), st.lists(st.integers(1, 12), max_size=4)), min_size=1, max_size=30))
@patch.object(explorer, "BYTES", 5000)
def test_the_entries_that_are_kept_fit_keep_their_order_and_include_the_first_in_priority(drawn):
    passages = {size: Passage("", "x" * (size * explorer.BYTES // 50)) for size in range(1, 13)}
    entries = [
        explorer.Entry(str(place), {}, [passages[size] for size in sizes], priority)
        for place, (priority, sizes) in enumerate(drawn)
    ]

    def size(chosen):
        return 2 * len(chosen) + sum(len(p.text) for p in {p for entry in chosen for p in entry.passages})

    kept = explorer.fitting(entries)
    assert size(kept) <= explorer.BYTES
    assert kept == [entry for entry in entries if entry in kept]
    assert max(entries, key=lambda entry: entry.priority) in kept
    assert kept == entries or size(entries) > explorer.BYTES


def test_a_citation_by_a_cases_name_leads_to_its_sentence():
    text = "The facts are agreed. Telephone calls from work are part of private life."
    passages = [Passage("a", "Other.", "A v. B", "42"), Passage("b", text, "Copland v. the United Kingdom", "42")]
    [sentence] = cited_sentences("Calls at work are private (Copland v. the United Kingdom, § 42).", passages)
    assert sentence["cites"] == [(1, (text.index("Telephone"), len(text)))]
