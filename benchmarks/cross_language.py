"""MP5 in five languages at rank 240: of each setting on held-out Bible books, or of each model on the Quran.

The held-out books are the New Testament and the books of wisdom. They give four collections: passages of 1
to 4 verses; passages of 2 to 200; the same, where each language has a random 60% of the verses, as in a loose
translation; and 150 documents that are much alike, in which a quarter of each language's words are unknown.
"""

import gzip
import warnings
import zlib

import numpy as np
import polars as pl

import tensormill as tm
from inputs import arguments, print_header, print_row

LANGUAGES = ["en", "es", "ru", "ar", "fr"]
WISDOM = ("JOB", "PSA", "PRO", "ECC")
SETTINGS = {
    "the defaults": {},
    "no stemming": {"ingest": {"stem": False}},
    "stop words removed": {"ingest": {"stop_words": True}},
    "log-entropy": {"fit": {"weighting": "log-entropy"}},
    "weight exponent 1": {"fit": {"weight_exponent": 1}},
    "verses at unit length": {"fit": {"unit_length": True}},
    "100 sweeps": {"fit": {"tol": 0, "max_iter": 100}},
    "no whitening": {"index": {"whiten": False}},
    "the published projection": {"index": {"projection": "published"}},
}


def verses(data, language):
    with gzip.open(data / f"text/bible/{language}.tsv.gz", "rt", encoding="utf-8") as lines:
        return dict(line.rstrip("\n").split("\t") for line in list(lines)[1:])


def _runs(count, least, most, generator):
    """About 200 runs of consecutive verses, whose lengths are log-uniform."""
    ends = np.cumsum(np.exp(generator.uniform(np.log(least), np.log(most + 1), count)).astype(int))
    runs = np.split(np.arange(count), ends[ends < count])
    return runs[:: max(1, len(runs) // 200)]


def held_out_collections(texts, language):
    shared, private = np.random.default_rng(0), np.random.default_rng(LANGUAGES.index(language) + 1)
    short, mixed = _runs(len(texts), 1, 4, shared), _runs(len(texts), 2, 200, shared)
    sizes = np.exp(shared.uniform(0, np.log(60), 150)).astype(int)
    alike = [(shared.integers(len(texts) - 5, size=(size, 1)) + np.arange(5)).ravel() for size in sizes]
    loose = [run[private.random(len(run)) < 0.6] for run in mixed]
    groups = {"short": short, "mixed": mixed, "loose": loose, "alike": alike}
    documents = {name: [" ".join(texts[at] for at in run) for run in runs] for name, runs in groups.items()}
    documents["alike"] = [
        " ".join(word for word in text.split() if zlib.crc32(f"{language}{word[:4].lower()}".encode()) % 4)
        for text in documents["alike"]
    ]
    return documents


def held_out_files(args):
    """By name, the file of each language."""
    files = {}
    for language in LANGUAGES:
        texts = verses(args.data, language)
        ids = list(texts)
        old = ids[: ids.index("MAT.1.1")]
        # Matthew and Mark repeat much of Luke, so they serve neither side.
        tested = [verse for verse in old if verse.startswith(WISDOM)] + ids[ids.index("LUK.1.1") :]
        sets = held_out_collections([texts[verse] for verse in tested], language)
        sets["train"] = [texts[verse] for verse in old if not verse.startswith(WISDOM)]
        for name, documents in sets.items():
            files.setdefault(name, {})[language] = file = args.work / f"{name}-{language}.parquet"
            pl.DataFrame({"text": documents}).with_row_index("id").write_parquet(file)
    return files


def scores(model, files, args, options):
    collection = tm.index(
        model, [], args.work / "collection.zarr", in_language=files, overwrite=True, **options
    )
    result = tm.evaluate(collection)
    return result["uncentred"], result


def settings_on_held_out_books(args):
    files, models = held_out_files(args), {}
    train = files.pop("train")
    print_header("PARAFAC2 with", *files, "mean", "mean, centred")
    for name in args.settings:
        ingest, fit, index = (SETTINGS[name].get(step, {}) for step in ("ingest", "fit", "index"))
        if ingest or fit or not models:
            x = tm.ingest_text([], args.work / "train.zarr", parallel=train, overwrite=True, **ingest)
            models[bool(ingest or fit)] = tm.parafac2(x, 240, **fit)
        found = [scores(models[bool(ingest or fit)], file, args, index) for file in files.values()]
        uncentred, centred = ([scored["mp5"] for scored in column] for column in zip(*found, strict=True))
        print_row(name, *(f"{score:.3f}" for score in (*uncentred, np.mean(uncentred), np.mean(centred))))


def models_on_the_quran(args):
    train, test = (
        {language: args.data / f"text/{name}/{language}.tsv.gz" for language in LANGUAGES}
        for name in ("bible", "quran")
    )
    x = tm.ingest_text([], args.work / "train.zarr", parallel=train, overwrite=True)
    print_header("model", "MP5", "P1", "P0", "MP5, centred", "P1, centred", "P0, centred")
    for name, fit in {"LSA": tm.svd, "Tucker1": tm.tucker1, "PARAFAC2": tm.parafac2}.items():
        found = scores(fit(x, 240), test, args, {})
        print_row(name, *(f"{scored[measure]:.3f}" for scored in found for measure in ("mp5", "p1", "p0")))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--quran", action="store_true")
    parser.add_argument("--settings", nargs="+", default=list(SETTINGS), choices=SETTINGS)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", tm.TensormillWarning)
    (models_on_the_quran if args.quran else settings_on_held_out_books)(args)


if __name__ == "__main__":
    main()
