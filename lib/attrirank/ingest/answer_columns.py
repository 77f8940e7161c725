"""Selects which column of a row is a system's answer, and which is the reference answer."""

from attrirank.ingest import layouts
from attrirank.ingest.rows import SourceRow

_SYSTEM, _REFERENCE = "the system's answer", "the reference answer"


class AnswerColumns:
    """Selects the answer columns for the rows of one input. Each method returns a key of `row.values`, or None.

    The role of `answer` depends on the row's other columns, and a JSON row can omit keys. A column whose role
    differs between two rows raises an `InputError`, as does a row that is ambiguous by itself.
    """

    def __init__(self) -> None:
        self._roles: dict[str, tuple[str, str]] = {}
        """By column: its role, and the location of the first row that has it."""

    def select_system(self, row: SourceRow) -> str | None:
        """Select the answer to audit, attribute or evaluate."""
        system_column = _find_system_column(row)
        self._check_roles(row, system_column, _find_reference_column(row, system_column))
        return system_column

    def select_given(self, row: SourceRow) -> str | None:
        """Select the answer for `answers=given`: the system's, or else the only answer that the row has."""
        system_column = _find_system_column(row)
        answer_column = row.key("answer")
        if answer_column and _is_renamed(row, "answer") and not _is_renamed(row, "response"):
            is_other_system = system_column in layouts.SYSTEM_ANSWERS or answer_column in layouts.REFERENCES
            if system_column and is_other_system:
                _check_unambiguous(row, [system_column, answer_column], _SYSTEM, "response")
            system_column = answer_column
        system_column = system_column or answer_column
        self._check_roles(row, system_column, _find_reference_column(row, system_column))
        return system_column

    def select_reference(self, row: SourceRow) -> str | None:
        """Select the reference in a table of questions, where an `answer` column by itself is the reference."""
        system_column = row.key("response")
        if system_column == row.key("answer") and not _is_renamed(row, "response"):
            system_column = None
            # `reference` is RAGAS's name for the reference answer, but in a legal table it can be a citation.
            has_reference_text = isinstance(text := row.values.get("reference"), str) and text.strip()
            if row.key("answer") == "answer" and has_reference_text and not _is_renamed(row, "answer"):
                _check_unambiguous(row, ["reference", "answer"], _REFERENCE, "answer")
        reference_column = _find_reference_column(row, system_column)
        self._check_roles(row, system_column, reference_column)
        return reference_column

    def select_reference_beside_system(self, row: SourceRow) -> str | None:
        """Select the reference in a file of a system's answers, where no answer is its own reference."""
        return _find_reference_column(row, self.select_system(row))

    def _check_roles(self, row: SourceRow, system_column: str | None, reference_column: str | None) -> None:
        for column, role in ((system_column, _SYSTEM), (reference_column, _REFERENCE)):
            if column is None:
                continue
            first_role, first_location = self._roles.setdefault(column, (role, row.place))
            if role != first_role:
                raise row.error(
                    f"the column {column} is {role} here, but {first_role} in {first_location}, because the rows have "
                    "different answer columns. Give every row the same columns, with null for a missing answer."
                )


def _find_system_column(row: SourceRow) -> str | None:
    if _is_renamed(row, "response"):
        if not row.has("response"):
            raise row.error(
                f"question_columns has response={row.columns['response'][0]}, but there is no such column "
                f"(there is: {', '.join(row.values)})"
            )
        return row.key("response")
    populated_columns = [column for column in layouts.SYSTEM_ANSWERS if row.values.get(column)]
    _check_unambiguous(row, populated_columns, _SYSTEM, "response")
    return populated_columns[0] if populated_columns else row.key("response")


def _find_reference_column(row: SourceRow, system_column: str | None) -> str | None:
    return next((column for column in row.columns["answer"] if column in row.values and column != system_column), None)


def _is_renamed(row: SourceRow, name: str) -> bool:
    """Whether `question_columns` sets the column `name`."""
    return row.columns[name] != layouts.QUESTION[name]


def _check_unambiguous(row: SourceRow, columns: list[str], role: str, setting_key: str) -> None:
    """Raise an `InputError` if `columns`, each of which could have `role`, differ in value."""
    for column in columns[1:]:
        if row.values[column] != row.values[columns[0]]:
            raise row.error(
                f"the columns {columns[0]} and {column} differ, and either could be {role}. Rename the other one, or "
                f"in a run set question_columns to {setting_key}={columns[0]} or {setting_key}={column}."
            )
