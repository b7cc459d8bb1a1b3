"""What `anomalies` finds by default: known events, events planted into real logs, and noise."""

import numpy as np
import scipy.sparse

import tensormill as tm
from anomaly_events import chicago, taxi
from inputs import arguments, print_header, print_row

EDGES = {"modes": "sender=1,recipient=2,time=3:day"}
LOGS = {
    "Eu-core": ("graphs/temporal/email-Eu-core-temporal.txt.gz", EDGES),
    "CollegeMsg": ("graphs/temporal/CollegeMsg.txt.gz", EDGES),
    "Enron": (
        "graphs/enron/messages.csv.gz",
        {"modes": "sender,recipient,time:day", "drop_self_loops": True, "drop_repeats": True},
    ),
}
WEEK = np.array([1] * 5 + [0.1] * 2)
HOURS = np.kron(WEEK, [0.02] * 16 + [1] * 8)
YEARS = np.resize(WEEK, 730) * (1 + 0.5 * np.sin(np.arange(730) * 2 * np.pi / 365))
RISES = ("burst", "slice")
MODES = ["sender", "recipient", "time"]


def log_tensor(name, data, work):
    file, options = LOGS[name]
    return tm.ingest_table(
        data / file, work / f"{name}.zarr", same="sender,recipient", overwrite=True, **options
    )


def numbered(indices, values, shape):
    """Time has no dates, so the weekly cycle must be found."""
    return tm.tensor(scipy.sparse.coo_array((values, tuple(indices)), shape=shape), modes=MODES)


def with_burst(x, generator, people, messages):
    """On one day with mail, some people chosen at random write to one another."""
    indices, values = x.to_coo()
    day, group = generator.choice(np.unique(indices[2])), generator.choice(x.shape[0], people, replace=False)
    added = [*generator.choice(group, (2, messages)), np.full(messages, day)]
    planted = numbered(np.c_[indices, added], np.r_[values, np.ones(messages)], x.shape)
    return planted, lambda row: row["kind"] in RISES and int(row["time"]) <= day <= int(row["until"])


def with_change(x, generator, among):
    """Two of the `among` busiest people, who have few partners in common, exchange places on one day."""
    indices, values = x.to_coo()
    day = int(np.quantile(indices[2], generator.uniform(0.3, 0.7)))
    is_late = indices[2] >= day
    busy = [np.bincount(indices[:2, side].ravel(), minlength=x.shape[0]) for side in (is_late, ~is_late)]
    candidates = np.argsort(-np.minimum(*busy), kind="stable")[:among]
    ties = scipy.sparse.coo_array((values, tuple(indices[:2])), shape=x.shape[:2]).toarray()
    ties = np.sqrt(ties + ties.T)
    first = generator.choice(candidates)
    overlaps = ties[candidates] @ ties[first] / np.linalg.norm(ties[candidates], axis=1).clip(1)
    pair = [first, generator.choice(candidates[np.argsort(overlaps)[: among // 5]])]
    swapped = np.arange(x.shape[0])
    swapped[pair] = pair[::-1]
    indices[:2, is_late] = swapped[indices[:2, is_late]]
    planted = numbered(indices, values, x.shape)
    return planted, lambda row: row["label"] in map(str, pair) and abs(int(row["time"]) - day) <= 14


PLANTINGS = {
    "burst: 300 messages among 5": lambda *case: with_burst(*case, 5, 300),
    "burst: 600 among 15": lambda *case: with_burst(*case, 15, 600),
    "burst: 2,000 among 40": lambda *case: with_burst(*case, 40, 2000),
    "change: 2 of the busiest 30": lambda *case: with_change(*case, 30),
    "change: 2 of the busiest 150": lambda *case: with_change(*case, 150),
}


def noise(generator, events, cell_shape=None, day_spread=0.0, shape=(60, 60, 210), cycle=WEEK):
    """Four communities with a cycle, and `events` in a busy bin."""
    senders, recipients = (generator.dirichlet(np.full(side, 0.3), 4) for side in shape[:2])
    days = np.resize(cycle, shape[2]) * generator.lognormal(0, day_spread, (4, shape[2]))
    means = np.einsum("ri,rj,rt->ijt", senders, recipients, days) * events / 4
    return generator.poisson(generator.gamma(cell_shape, means / cell_shape) if cell_shape else means)


def circulars(generator, shape=(60, 60, 210)):
    """Five messages a day, each to a geometric number of recipients."""
    counts = np.zeros(shape)
    for day in generator.integers(shape[2], size=5 * shape[2]):
        counts[
            generator.integers(shape[0]), generator.permutation(shape[1])[: generator.geometric(0.2)], day
        ] += 1
    return counts


NOISES = {
    "Poisson, 1,000 a day": lambda generator: noise(generator, 1000),
    "Poisson, 5 a day": lambda generator: noise(generator, 5),
    "Poisson without structure": lambda generator: generator.poisson(0.02, (60, 60, 210)),
    "negative binomial cells, shape 0.1": lambda generator: noise(generator, 1000, cell_shape=0.1),
    "sparse and negative binomial, shape 0.002": lambda generator: noise(generator, 50, cell_shape=0.002),
    "lognormal days, sigma 0.7": lambda generator: noise(generator, 300, day_spread=0.7),
    "Poisson, by the hour": lambda generator: noise(generator, 100, shape=(30, 30, 840), cycle=HOURS),
    "messages to many recipients": circulars,
    "Gaussian": lambda generator: generator.normal(size=(15, 15, 210)),
    "matrix, Poisson, dense": lambda generator: noise(generator, 50_000).sum(axis=1),
    "matrix, negative binomial, dense": lambda generator: noise(generator, 50_000, 0.5).sum(axis=1),
    "matrix, negative binomial, sparse": lambda generator: noise(generator, 100, 0.01).sum(axis=1),
    "one series, Poisson": lambda generator: noise(generator, 200, shape=(1, 1, 730))[0],
    "one series, negative binomial, shape 3": lambda generator: noise(generator, 200, 3, shape=(1, 1, 730))[
        0
    ],
    "one series, with a season of 50%": lambda generator: noise(
        generator, 5000, shape=(1, 1, 730), cycle=YEARS
    )[0],
}


def places_of(is_planted, findings):
    """Return its place among its kind, among all but drops, and among all. Bursts and slices are one kind."""
    for place, row in enumerate(findings):
        if is_planted(row):
            kinds, above = RISES if row["kind"] in RISES else [row["kind"]], findings[:place]
            rivals = (
                sum(other["kind"] in kinds for other in above),
                sum(other["kind"] != "drop" for other in above),
            )
            return rivals[0] + 1, rivals[1] + 1, place + 1
    return np.inf, np.inf, np.inf


def quiet_and_stable(logs):
    print_header(
        "log", "days with data", "days with an alarm", "findings", "old findings", "changed by 30 more days"
    )
    for name, x in logs.items():
        result, (indices, values) = tm.anomalies(x, threads=1), x.to_coo()
        old = changed = 0
        for end in np.quantile(indices[2], [0.5, 0.7, 0.9]).astype(int):
            before, after = (
                tm.anomalies(
                    numbered(indices[:, indices[2] < days], values[indices[2] < days], (*x.shape[:2], days)),
                    threads=1,
                )["findings"]
                for days in (end, end + 30)
            )
            closed = [row for row in before if not row["ongoing"]]
            old, changed = old + len(closed), changed + sum(row not in after for row in closed)
        share = result["alarmed_bins"] / result["bins"]
        print_row(
            name, result["bins"], f"{result['alarmed_bins']} ({share:.1%})", result["found"], old, changed
        )


def planted(logs, seeds):
    print_header("log", "planted", "found", "first of its kind", "first but for drops", "first of all")
    for name, x in logs.items():
        generators = list(map(np.random.default_rng, seeds))
        for planting, plant in PLANTINGS.items():
            cases = (plant(x, generator) for generator in generators)
            places = np.array([places_of(test, tm.anomalies(y, threads=1)["findings"]) for y, test in cases])
            print_row(name, planting, np.isfinite(places[:, 0]).sum(), *(places == 1).sum(axis=0))


def false_alarms(seeds):
    print_header("stationary noise", "bins with an alarm at 0.01", "at 0.05")
    for name, make in NOISES.items():
        counts = np.zeros((2, 2))
        for x in (tm.tensor(make(np.random.default_rng(seed))) for seed in seeds):
            for tally, rate in zip(counts, (0.01, 0.05), strict=True):
                result = tm.anomalies(x, false_alarms=rate, threads=1)
                tally += result["alarmed_bins"], x.shape[-1]
        print_row(name, *(f"{alarms / bins:.4f}" for alarms, bins in counts))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", type=int, default=10, help="of each planting and each kind of noise")
    parser.add_argument("--seed", type=int, default=2000, help="the method was settled on seeds below 2000")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.cases)
    chicago(options.data, options.work)
    taxi(options.data, options.work)
    logs = {name: log_tensor(name, options.data, options.work) for name in LOGS}
    quiet_and_stable(logs)
    planted(logs, seeds)
    false_alarms(seeds)


if __name__ == "__main__":
    main()
