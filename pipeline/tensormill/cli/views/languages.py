"""Collections in several languages, and clusters of documents, as text for people."""

from tensormill.cli.views.fields import Facts, Lines, ModelText, field
from tensormill.cli.views.retrieval import listed
from tensormill.spec.wording import number_of


def _documents_have(count: int) -> str:
    return number_of(count, "document has", "documents have")


def _collection(result: Facts) -> Lines:
    for name, language in result["languages"].items():
        uncentred = "too few for a mean of their own" if result["centre"] else "uncentred"
        documents = number_of(language["documents"], "document")
        count = f"{documents}, {'centred' if language['centred'] else uncentred}"
        yield field(name, f"{count}; {language['known_share']:.1%} of their words are known")
        if language["unknown"]:
            yield field("  unknown", ", ".join(language["unknown"][:10]))
    with_vectors = sum(language["documents"] for language in result["languages"].values())
    if lacking := result["shape"][1] - with_vectors:
        yield field("no vector", f"{_documents_have(lacking)} no word that the model knows")


def translations(result: Facts) -> Lines:
    def line(name: str, scores: Facts) -> str:
        return field(name, "   ".join(f"{scores[measure]:.3f}" for measure in ("p1", "p0", "mp5")))

    yield field("queries", f"{result['queries']:,} of {result['documents']:,} documents")
    yield field("", "P1      P0      MP5")
    yield line("overall", result)
    yield line("uncentred", result["uncentred"])
    yield from (line(f"{pair['from']} to {pair['to']}", pair) for pair in result["pairs"])
    if (best := result["best_mp5"]) < 1:
        yield field("note", f"with under five versions of a document, MP5 is at most {best:.3f}")


def clusters(result: Facts) -> Lines:
    for cluster in result["clusters"]:
        languages = ", ".join(f"{name} {count:,}" for name, count in cluster["languages"].items())
        title = f"cluster {cluster['cluster']}, {number_of(cluster['documents'], 'document')}"
        yield f"{title} ({languages})" if languages else title
        yield "  " + " ".join(cluster["words"])
        yield from listed(cluster["central"], "  ")
    if result["unclustered"]:
        yield f"{_documents_have(result['unclustered'])} no known word; such documents get cluster 0"


COLLECTION = ModelText(_collection)
