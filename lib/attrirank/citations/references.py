"""How a passage is cited."""

from collections.abc import Mapping
from typing import Any


def reference_of(passage: Mapping[str, Any]) -> str:
    """A row of passages as a lawyer cites it: "Case name, § 37", "GDPR, Article 6(1)", "Case name, dissent, page 3"."""
    pinpoint = passage.get("pinpoint") or (passage["paragraph"] and f"§ {passage['paragraph']}")
    return ", ".join(filter(None, [passage["title"] or passage["doc_id"], passage.get("part"), pinpoint]))
