"""Topic models, path counts and naive Bayes as text."""

from itertools import islice

from tensormill.cli.views.fields import Facts, Lines, ModelText, field, fitted, heading, sweeps
from tensormill.spec.wording import number_of, spelt

_DOCUMENTS, _PREDICTIONS = 3, 10


def _scores(result: Facts) -> Lines:
    yield sweeps(result)
    yield field("tokens", f"{result['tokens']:,}")
    if "inference" in result:
        yield field("inference", f"{result['inference']}, with eta {result['eta']:.3g}")
    yield field("coherence", f"{result['coherence']:.3f}")
    if "perplexity" in result:
        yield from _perplexity(result)


def _perplexity(result: Facts) -> Lines:
    scored = f"{result['scored_tokens']:,} tokens of {result['held_out_documents']:,} held-out documents"
    yield field("perplexity", f"{result['perplexity']:.1f}, on {scored}")
    if result.get("unknown_terms"):
        yield field("not scored", f"{result['unknown_terms']:,} terms that the model does not know")


def _edges(edges: list[Facts]) -> Lines:
    yield "topics that go together" if edges else "no topics go together"
    for edge in edges:
        ends = zip((edge["source"], edge["target"]), edge["words"], strict=True)
        yield f"  {edge['correlation']:5.2f}  " + " and ".join(f"{topic} ({words})" for topic, words in ends)


def _topics(result: Facts) -> Lines:
    for topic in result["components"]:
        words, documents = topic["modes"].values()
        yield f"{heading('topic', topic)}, coherence {topic['coherence']:.2f}"
        yield f"  {', '.join(term.get('word', term['label']) for term in words)}"
        yield f"  most in: {', '.join(map(spelt, documents[:_DOCUMENTS]))}"
    if "edges" in result:
        yield from _edges(result["edges"])


def paths(result: Facts) -> Lines:
    yield field("paths", f"{result['paths']:,.0f}")
    yield field("unlinked", f"{number_of(result['terms_without'], 'term lies', 'terms lie')} on no path")
    for term in result["leaders"]:
        yield f"  {term['paths']:>21,.0f}  {spelt(term)}"


def classes(result: Facts) -> Lines:
    yield field("labelled", f"{sum(result['classes'].values()):,}, in {len(result['classes']):,} classes")
    yield field("unlabelled", f"{result['unlabelled']:,}, predicted by the {result['method']} method")
    if result["accuracy"]:
        yield f"accuracy on {result['held_out_documents']:,} held-out documents"
    for method, accuracy in result["accuracy"].items():
        yield f"  {accuracy:6.1%}  {method}"
    for document, name in islice(result.get("predicted", {}).items(), _PREDICTIONS):
        yield f"{document}: {name}"
    if len(result.get("predicted", ())) > _PREDICTIONS:
        yield "give --output to write them all"


TOPICS = ModelText(
    lambda model: fitted(model, _scores(model)), {"topics": _topics, "perplexity": _perplexity}
)
