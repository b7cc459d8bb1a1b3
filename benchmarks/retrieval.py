"""Mean average precision at rank 100 with the defaults, beside term matching and LSI alone."""

import polars as pl

import tensormill as tm
from inputs import arguments, print_header, print_row

RANK = 100
ID, TEXT = pl.col("id"), pl.col("text")


def grouped(documents, key, text):
    """A query for each value of `key`, to which all the documents with that value are relevant."""
    pairs = documents.select(query=key, doc=ID, text=text).drop_nulls().filter(pl.col("query") != "")
    return pairs.select(id="query", text="text").unique("id", maintain_order=True), pairs.drop("text")


def newsgroups(folder):
    posts = pl.read_ndjson(folder / "news20/docs.jsonl.gz")
    yield (
        "20 Newsgroups",
        posts,
        {
            "a subject line, for its post": grouped(posts[7::20], ID, "subject"),
            "a group's name, for its posts": grouped(posts, "label", "label"),
        },
    )


def reuters(folder):
    stories = pl.read_ndjson(folder / "news/docs.jsonl.gz", infer_schema_length=None).filter("has_body")
    stories = stories.with_columns(TEXT.str.strip_prefix(pl.col("title")))
    tags = {
        f"{name}, by tag": grouped(stories.explode(name), name, name)
        for name in ("topics", "places", "people")
    }
    yield "Reuters", stories, {"a headline, for its story": grouped(stories[7::20], ID, "title"), **tags}


def scripture(folder):
    """These had no part in choosing the defaults."""
    for language in ("en", "es", "ru"):
        verses = pl.read_csv(
            folder / f"bible/{language}.tsv.gz", separator="\t", quote_char=None
        ).drop_nulls()
        verses = verses.with_columns(chapter=ID.str.replace(r"\.\d+$", ""), asks=ID.str.ends_with(".5"))
        chapters = (
            verses.filter(~pl.col("asks")).group_by(id="chapter", maintain_order=True).agg(TEXT.str.join(" "))
        )
        asked = verses.filter("asks").select(id="chapter", text="text")
        yield f"Bible, {language}", chapters, {"a verse left out, for its chapter": grouped(asked, ID, TEXT)}


def report(name, task, model, queries, qrels):
    result = tm.evaluate(model, queries=queries, qrels=qrels)
    scores = [method["map"] for method in (result, *result["baselines"].values())]
    print_row(name, task, f"{result['queries']:,}", *(f"{score:.3f}" for score in scores))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--judged-only", action="store_true", help="only MED, CISI and Cranfield")
    args = parser.parse_args()
    folder, work = args.data / "text", args.work
    work.mkdir(parents=True, exist_ok=True)

    def index(file, language="en"):
        return tm.svd(tm.ingest_text(file, work / "retrieval.zarr", language=language, overwrite=True), RANK)

    print_header("collection", "queries", "count", "default", "term matching", "LSI alone")
    for name, short in {"MED": "med", "CISI": "cisi", "Cranfield": "cran", "NPL": "npl"}.items():
        documents, *files = (
            folder / "ir" / short / file for file in ("docs.jsonl.gz", "queries.jsonl", "qrels.tsv")
        )
        report(name, "its own", index(documents), *files)
    documents, *files = (work / f"retrieval-{name}.parquet" for name in ("documents", "queries", "qrels"))
    for source in () if args.judged_only else (newsgroups, reuters, scripture):
        for name, table, tasks in source(folder):
            table.select("id", "text").write_parquet(documents)
            model = index(documents, name.partition(", ")[2] or "en")
            for task, tables in tasks.items():
                for table, file in zip(tables, files, strict=True):
                    table.write_parquet(file)
                report(name, task, model, *files)


if __name__ == "__main__":
    main()
