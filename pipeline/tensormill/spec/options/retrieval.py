"""The options of the commands that use a text index."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tensormill.spec.options.base import (
    AnyCase,
    ComputeOptions,
    File,
    Names,
    Positional,
    Table,
    Tables,
    TensorStore,
    Texts,
    WriteOptions,
)
from tensormill.spec.options.selection import Where
from tensormill.spec.options.text import DocumentOptions


class IndexOptions(WriteOptions, ComputeOptions):
    language: str | None = Field(
        None, description="Language of new text. Default: that of the index, if it has only one."
    )


class _SpaceOptions(IndexOptions):
    exponent: float = Field(
        1.0, ge=0, le=4, description="Power of the singular values that scales both sides of a cosine."
    )


class _RankingOptions(_SpaceOptions):
    blend: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Share of the latent cosine: 0 is BM25, 1 is LSI. Default: both, with feedback.",
    )
    encoding: str = Field("utf-8", description="Encoding of the files that are read.")


class SearchOptions(_RankingOptions):
    query: Annotated[Texts, Positional] = Field(
        (),
        description='A text to search for. It may have "a phrase", +required and -excluded words, a prefix*, '
        "AND, OR and NOT.",
    )
    like: Texts = Field((), description="Search for what is like this document of the index.")
    term: Texts = Field((), description="Search by this word, or by this entity, type:name.")
    queries: Table = Field(
        None, description="A file of queries: a table of id and text, or one to a line. They are plain prose."
    )
    find: Annotated[Literal["documents", "terms"], AnyCase] = Field("documents", description="What to rank.")
    only: Names = Field((), description="Find only documents in these languages.")
    where: Where = Field(
        None,
        description="Find only documents with COLUMN=VALUE, where * stands for any text. Dates take a period "
        "such as 2024-03, and dates and numbers FIRST..LAST.",
    )
    top: int = Field(10, ge=1, description="Hits for each query.")
    min_documents: int = Field(2, ge=1, description="In finding terms, leave out those in fewer documents.")

    @model_validator(mode="after")
    def _blends_documents(self) -> Self:
        if self.find == "terms" and (self.blend is not None or self.only or self.where):
            raise ValueError(
                "where, blend and only are for finding documents; terms are ranked by their latent cosine"
            )
        return self


class EvaluateOptions(_RankingOptions):
    queries: Table = Field(
        None,
        description="A table of id and text. Without it, a collection's documents seek their translations.",
    )
    qrels: Table = Field(
        None, description="Relevance judgements: TREC qrels, or a table of query, document and relevance."
    )
    depth: int = Field(1000, ge=10, description="Hits that are scored for each query.")
    documents: TensorStore = Field(
        None,
        exclude=True,
        description="For a topic model: a tensor of new documents, to score by perplexity.",
    )


class RelateOptions(_SpaceOptions):
    rows: Annotated[Names, Positional] = Field(
        (), description="Types of entity, entities or words, with commas between them."
    )
    columns: Annotated[Names, Positional] = Field((), description="Likewise. Default: the rows.")
    rows_file: File = Field(None, description="More rows: a name to a line.")
    columns_file: File = Field(None, description="More columns, likewise.")
    min_documents: int = Field(
        3, ge=1, description="Leave out a type's entities that are in fewer documents."
    )
    top: int = Field(10, ge=1, description="Pairs to list, of the closest and of the unseen.")
    explain: int | None = Field(
        None,
        ge=0,
        description="Documents of each kind to give for a listed pair. Default: 5 for a lone pair, else 0.",
    )


class ClusterOptions(_SpaceOptions):
    clusters: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="How many to form. Default: the root of half the documents, up to 100.",
    )
    seed: int = Field(0, ge=0, description="Seed of the random starts.")
    starts: int = Field(8, ge=1, description="Cluster from this many starts and keep the best.")
    top: int = Field(3, ge=1, description="Central documents to list for each cluster.")


class ProjectionOptions(IndexOptions):
    whiten: bool = Field(
        True, description="With a parallel corpus's model: whether to remove what it learnt of each language."
    )
    projection: Annotated[Literal["least-squares", "published"], AnyCase] = Field(
        "least-squares", description="With PARAFAC2: the published projection leaves out the inverse of H."
    )

    @property
    def is_usual(self) -> bool:
        return self.whiten and self.projection == "least-squares"


class NewDocumentOptions(DocumentOptions, IndexOptions):
    files: Annotated[Tables, Positional] = Field(
        (),
        description="The documents, in any form that `ingest text` reads; or mail, for a model of messages.",
    )


class TransformOptions(NewDocumentOptions, ProjectionOptions):
    pass


class CollectionOptions(TransformOptions):
    centre: bool = Field(True, description="Whether to remove each language's mean over the collection.")
