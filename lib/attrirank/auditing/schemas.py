"""The Arrow schemas of a run's tables of reliance and audits."""

import pyarrow as pa

_TEXT, _INT, _FLOAT = pa.string(), pa.int32(), pa.float64()
_PLACE = {"passage_id": _TEXT, "start": _INT}
_QUOTE = _PLACE | {"text": _TEXT}
RELIANCE_COLUMNS = {
    "reliance": pa.map_(_TEXT, _FLOAT),
    "sentence_reliance": pa.list_(pa.struct(_QUOTE | {"score": _FLOAT})),
}
RELIANCE = pa.schema({"model": _TEXT, "question_id": _TEXT, "sentence": _TEXT} | RELIANCE_COLUMNS)
AUDITS = pa.schema(
    {"model": _TEXT, "question_id": _TEXT, "sentence": _TEXT, "cited": pa.list_(_TEXT), "verdict": _TEXT}
    | {"passage_id": _TEXT, "evidence": pa.list_(_TEXT), "evidence_at": pa.list_(pa.struct(_PLACE))}
    | {"nearest": pa.struct(_QUOTE), "invalid_citations": _INT}
    | RELIANCE_COLUMNS
)
