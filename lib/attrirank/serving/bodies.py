"""What a client may send, and the limits on it."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from attrirank.errors import InputError
from attrirank.types import Passage, checked_question

LARGEST_BODY = 4 * 2**20
MOST_DOCUMENTS = 1000
LONGEST_QUERY = 10_000

Query = Annotated[str, Field(max_length=LONGEST_QUERY), AfterValidator(checked_question)]
Document = Annotated[dict[str, Any], BeforeValidator(lambda given: {"text": given} if type(given) is str else given)]


class Body(BaseModel):
    """Other keys are ignored, since clients of hosted services send `model` and options that mean nothing here."""

    query: Query

    @classmethod
    def parse(cls, body: bytes) -> Self:
        """Read JSON, or raise an `InputError` that names the first fault."""
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            problem = error.errors(include_url=False, include_input=False)[0]
            where = ".".join(map(str, problem["loc"])) or "The body"
            raise InputError(f"{where}: {problem['msg'].removeprefix('Value error, ')}") from None


class SearchBody(Body):
    """A question to search the run's corpus for."""

    top_n: Annotated[int, Field(ge=1, le=MOST_DOCUMENTS)] | None = None


class RerankBody(Body):
    """A question and its passages, as Cohere's and Jina's clients send them."""

    documents: Annotated[list[Document], Field(max_length=MOST_DOCUMENTS)]
    top_n: Annotated[int, Field(ge=1)] | None = None
    return_documents: bool | None = None
    rank_fields: Annotated[list[str], Field(max_length=100)] | None = None

    def passages(self) -> list[Passage]:
        """A passage for each document. Its text is that of the `rank_fields`, a line each."""
        fields, passages = list(dict.fromkeys(self.rank_fields or ["text"])), []
        for place, document in enumerate(self.documents):
            for field in fields:
                if not isinstance(document.get(field), str):
                    raise InputError(f"documents.{place}: it has no text under the key {field[:100]}")
            name, title, paragraph = (str(document.get(key) or "") for key in ("id", "title", "paragraph"))
            passages.append(Passage(name, "\n".join(document[field] for field in fields), title, paragraph))
        return passages
