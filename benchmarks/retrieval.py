"""Mean average precision with the defaults, beside bm25s, LSI alone and any encoder alone."""

from tempfile import TemporaryDirectory

import bm25s
import numpy as np
import polars as pl
import Stemmer

import tensormill as tm
from inputs import arguments, print_header, print_row
from tensormill.analysis.retrieval.relevance_scores import measures
from tensormill.recipes.encoder import encoder_of

DEPTH = 1000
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


def left_out(parts):
    """Each `asks` part is a query for the rest of its `whole`."""
    wholes = parts.filter(~pl.col("asks")).group_by(id="whole", maintain_order=True).agg(TEXT.str.join(" "))
    return wholes, grouped(parts.filter("asks").select(id="whole", text="text"), ID, TEXT)


def scripture(folder):
    def read(path):
        return pl.read_csv(folder / path, separator="\t", quote_char=None).drop_nulls()

    for language in ("en", "es", "ru"):
        verses = read(f"bible/{language}.tsv.gz")
        chapters, task = left_out(
            verses.with_columns(whole=ID.str.replace(r"\.\d+$", ""), asks=ID.str.ends_with(".5"))
        )
        yield f"Bible, {language}", chapters, {"a verse left out, for its chapter": task}
    for language in ("en", "fr"):
        sentences = (
            read(f"quran/{language}.tsv.gz").select(TEXT.str.split(". ")).explode("text").with_row_index()
        )
        passages, task = left_out(
            sentences.with_columns(whole=(pl.col("index") // 15).cast(str), asks=pl.col("index") % 15 == 7)
        )
        yield f"Quran, {language}", passages, {"a sentence left out, for the 14 around it": task}


def mail(folder):
    lists = {
        "r-devel": "r-devel",
        "Enron": "enron-inboxes.tar.gz",
        "linux-fpga": "linux-fpga-2019-2020.mbox.gz",
    }
    for name, path in lists.items():
        with TemporaryDirectory() as work:
            x = tm.ingest_mail(folder.parent / "mail" / path, f"{work}/x.zarr", tensor="messages")
            texts = x.data.contents.texts_at(np.arange(x.shape[1]))
        subjects, _, bodies = zip(*(text.partition("\n") for text in texts), strict=True)
        messages = pl.DataFrame({"subject": subjects, "text": bodies}).with_row_index("id")
        messages = messages.with_columns(ID.cast(str), pl.col("subject").str.strip_chars())
        asked = messages.filter(pl.col("subject").is_in(messages["subject"][7::10].to_list()))
        yield (
            name,
            messages,
            {"a subject, for the bodies of its thread": grouped(asked, "subject", "subject")},
        )


def judged(folder):
    for name, short in {"MED": "med", "CISI": "cisi", "Cranfield": "cran", "NPL": "npl"}.items():
        documents, queries = (
            pl.read_ndjson(folder / "ir" / short / file) for file in ("docs.jsonl.gz", "queries.jsonl")
        )
        qrels = pl.read_csv(folder / "ir" / short / "qrels.tsv", separator="\t", infer_schema=False)
        query, document, *grade = qrels.columns
        qrels = qrels.filter(pl.col(grade[0]).cast(float) > 0) if grade else qrels
        yield name, documents, {"its own": (queries, qrels.select(query=query, doc=document))}


def mean_precision(scores, documents, queries, qrels):
    """Of `scores`, which are queries x documents."""
    ids, relevant = (
        documents["id"].cast(str).to_numpy(),
        dict(qrels.cast(pl.String).group_by("query").agg("doc").rows()),
    )
    precisions = []
    for name, row in zip(queries["id"].cast(str), scores, strict=True):
        if name in relevant:
            best = np.argsort(-row, kind="stable")[:DEPTH]
            found = np.isin(ids[best[row[best] > 0]], relevant[name])
            precisions.append(measures(1.0 * found, np.ones(len(set(relevant[name]))))[0])
    return np.mean(precisions)


def bm25s_scorer(documents, language):
    """With its defaults, its stop words and Snowball's stems."""

    def tokens(texts, **options):
        stemmer = Stemmer.Stemmer(language)
        return bm25s.tokenize(
            texts["text"].to_list(), stopwords=language, stemmer=stemmer, show_progress=False, **options
        )

    (peer := bm25s.BM25()).index(tokens(documents), show_progress=False)
    return lambda queries: (
        peer.get_scores(words) if words else np.zeros(len(documents))
        for words in tokens(queries, return_ids=False)
    )


def main():
    parser = arguments(__doc__)
    parser.add_argument("--encoder", help="also with this encoder, on the four judged collections alone")
    parser.add_argument("--rank", type=int, default=100)
    args = parser.parse_args()
    encoded = ["with the encoder", "encoder alone"] if args.encoder else []
    print_header("collection", "queries", "count", "default", "bm25s", "BM25 alone", "LSI alone", *encoded)
    for source in (judged,) if args.encoder else (judged, newsgroups, reuters, scripture, mail):
        for name, documents, tasks in source(args.data / "text"):
            language = name.partition(", ")[2] or "en"
            x = tm.ingest_text(documents.select("id", "text"), language=language)
            model, peer = tm.svd(x, args.rank), bm25s_scorer(documents, language)
            for task, (queries, qrels) in tasks.items():
                result = tm.evaluate(model, queries=queries, qrels=qrels)
                scores = [result.map, mean_precision(peer(queries), documents, queries, qrels)]
                scores += [baseline["map"] for baseline in result.baselines.values()]
                if args.encoder:
                    both = tm.svd(x, args.rank, encoder=args.encoder)
                    asked = encoder_of(both.data.metrics["encoder"]).encode(queries["text"], as_queries=True)
                    scores.append(tm.evaluate(both, queries=queries, qrels=qrels).map)
                    scores.append(
                        mean_precision(1 + asked @ both.data.lists.encodings.T, documents, queries, qrels)
                    )
                print_row(name, task, f"{result.queries:,}", *(f"{score:.3f}" for score in scores))


if __name__ == "__main__":
    main()
