"""How soon LDA reaches the held-out perplexity of tomotopy's 200 sweeps; also gensim and scikit-learn.

A tenth of the documents is held out. Every tool's topics and alpha go through one scorer: proportions from a
random half of each held-out document's tokens, and perplexity on the other half. Our time is that of a whole
call, which also infers every document's proportions; a peer's is that of its training alone. gensim,
scikit-learn and our variational inference each get as long as our default took.
"""

import logging
import time
from itertools import pairwise, starmap

import numpy as np
from scipy.sparse import csc_array

import tensormill as tm
from inputs import THREADS, arguments, machine, print_header, print_row
from tensormill.engine.fitting.workspace import workspace
from tensormill.models.topics import lda
from tensormill.models.topics.scores import completion
from tensormill.models.topics.solver import laid_out_for
from tensormill.spec.options.base import ComputeOptions

CORPORA = {"20news": "news20", "reuters": "news"}
PEER_SWEEPS = 200


def corpus_counts(args, name):
    """Stemmed, without stop words, and over the terms of at least five documents."""
    store = args.work / f"{name}-counts.zarr"
    if store.exists():
        return tm.open(store)
    return tm.ingest_text(args.data / "text" / CORPORA[name] / "docs.jsonl.gz", store, min_df=5)


def split_counts(tensor, documents=None):
    """Term x document counts to train on and to score, over the terms that occur in training."""
    (terms, columns), values = tensor.to_coo()
    counts = csc_array((values, (terms, columns)), tensor.shape)
    order = np.random.default_rng(0).permutation(np.flatnonzero(counts.sum(axis=0)))[:documents]
    test, train = (counts[:, np.sort(columns)] for columns in np.split(order, [len(order) // 10]))
    used = np.flatnonzero(train.sum(axis=1))
    return train[used], test[used]


def perplexity(topics, alpha, test):
    topics = np.ascontiguousarray(topics / topics.sum(axis=0, dtype=float), np.float32)
    infer = lda.LdaSolver.inference({"alpha": np.broadcast_to(alpha, topics.shape[1]).astype(float)})
    with workspace(ComputeOptions()) as work:
        x = laid_out_for(topics, tm.tensor(test).data, work)
        return completion(x, topics, infer, 0, work.executor)["perplexity"]


def ours(train, rank, threads, **options):
    x, began = tm.tensor(train), time.perf_counter()
    model = tm.lda(x, rank, threads=threads, **options)
    return time.perf_counter() - began, model.factors[0], model.parts["alpha"]


def tomotopy(train, rank, threads):
    import tomotopy

    model = tomotopy.LDAModel(k=rank, seed=0)
    for entries in starmap(slice, pairwise(train.indptr)):
        model.add_doc(np.repeat(train.indices[entries], train.data[entries].astype(int)).astype(str).tolist())
    began = time.perf_counter()
    model.train(PEER_SWEEPS, workers=threads)
    seconds, topics = time.perf_counter() - began, np.empty((train.shape[0], rank))
    topics[list(map(int, model.used_vocabs))] = np.transpose(
        list(map(model.get_topic_word_dist, range(rank)))
    )
    return seconds, topics, model.alpha


def gensim(train, rank, threads, budget):
    """Online variational Bayes, a chunk at a time until the budget is spent."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    logging.getLogger("gensim").setLevel(logging.ERROR)
    words = {term: str(term) for term in range(train.shape[0])}
    model = LdaModel(num_topics=rank, id2word=words, alpha="auto", eval_every=None, random_state=0)
    seconds = online(lambda chunk: model.update(list(Sparse2Corpus(chunk))), train, budget)
    return seconds, model.get_topics().T, model.alpha


def scikit_learn(train, rank, threads, budget):
    from sklearn.decomposition import LatentDirichletAllocation

    model = LatentDirichletAllocation(rank, total_samples=train.shape[1], random_state=0)
    seconds = online(lambda chunk: model.partial_fit(chunk.T), train, budget)
    return seconds, model.components_.T, model.doc_topic_prior_


def online(update, train, budget, chunk=1000):
    generator, began = np.random.default_rng(0), time.perf_counter()
    while time.perf_counter() - began < budget:
        update(train[:, generator.permutation(train.shape[1])[:chunk]])
    return time.perf_counter() - began


def variational(train, rank, threads, budget):
    """As many sweeps as the time of the first two suggests. Up to 30 wider ones precede them."""
    first = tm.lda(train, rank, threads=threads, inference="variational", max_iter=2, tol=0)
    worth = budget / first.history["seconds"][-1]
    sweeps = round(max(2, worth / 2.5, worth - 45))
    return ours(train, rank, threads, inference="variational", max_iter=sweeps, tol=0)


OTHERS = {"variational": variational, "gensim": gensim, "scikit-learn": scikit_learn}


def compare(name, train, test, rank, others):
    def scored(tool, seconds, topics, alpha, note=""):
        print_row(
            name, rank, tool, f"{seconds:.1f}", f"{(score := perplexity(topics, alpha, test)):.0f}", note
        )
        return score

    peer_seconds, *peer = tomotopy(train, rank, THREADS)
    target = scored(f"tomotopy, {PEER_SWEEPS} sweeps", peer_seconds, *peer)

    def reaches(tool, seconds, *found):
        has_reached = perplexity(*found, test) <= target
        note = f"{peer_seconds / seconds:.1f}x" if has_reached else "not reached"
        scored(tool, seconds, *found, note)
        return has_reached

    budget, *found = ours(train, rank, THREADS)
    # A shorter run shows how soon the target can be met, and a longer one whether it can be at all.
    sweeps = 50 if reaches("tensormill, defaults", budget, *found) else 300
    reaches(f"tensormill, {sweeps} sweeps", *ours(train, rank, THREADS, max_iter=sweeps, tol=0))
    for other in others:
        scored(other, *OTHERS[other](train, rank, THREADS, budget))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--ranks", nargs="+", type=int, default=[50, 200])
    parser.add_argument("--others", nargs="*", choices=OTHERS, default=list(OTHERS))
    parser.add_argument("--documents", type=int, help="use only so many, for a trial")
    args = parser.parse_args()
    print(machine(), "\n")
    print_header("corpus", "topics", "tool", "seconds", "perplexity", "sooner than tomotopy")
    for name in args.corpora:
        train, test = split_counts(corpus_counts(args, name), args.documents)
        for inference in ("gibbs", "variational"):  # Loads the kernels.
            tm.lda(train, 2, inference=inference, max_iter=4, tol=0)
        for rank in args.ranks:
            compare(name, train, test, rank, args.others)


if __name__ == "__main__":
    main()
