"""The options that turn text into terms, which documents and mail share."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tensormill.spec.languages import checked_language
from tensormill.spec.options.base import File, Options


class TokenOptions(Options):
    """How text becomes terms, and which terms are kept."""

    language: Annotated[str, AfterValidator(checked_language)] = Field(
        "en", description="Language of the text, which chooses the stop words and the stemmer."
    )
    stop_words: bool | None = Field(
        None, description="Whether to leave out function words. Default: yes, except in a parallel corpus."
    )
    stop_list: File = Field(None, description="A file of words to leave out as well.")
    stem: bool = Field(True, description="Whether to reduce words to their stems.")
    phrases: bool = Field(False, description='Count frequent phrases, such as "interest rate", as terms too.')
    numbers_in_topics: bool = Field(
        False, description="Let bare numbers and hashes take part in topics, and name them, as words do."
    )
    names: File = Field(
        None, description="A table of entities to find in the text, with columns type, name and aliases."
    )
    spacy: str | None = Field(
        None, description="Find entities with this installed spaCy pipeline, such as en_core_web_sm."
    )
    keep_text: bool = Field(
        True, description="Whether to store each document's text, which snippets and phrases need."
    )
    min_df: int = Field(1, ge=1, description="Drop terms that are in fewer documents.")
    max_df: float = Field(
        1.0, gt=0, description="Drop terms that are in more documents: a share up to 1, or else a number."
    )
    max_terms: int | None = Field(
        None, ge=1, description="Keep at most this many terms: those in the most documents."
    )
