"""Every command through Python, the command line and a job file, on threads and on a cluster."""

import json
import os
import shutil
import time
import warnings
from contextlib import suppress
from typing import NamedTuple

import dask
from distributed import LocalCluster

import tensormill as tm
from inputs import THREADS, arguments, machine, print_header, print_row
from processes import TENSORMILL, run
from tensormill.engine.execution.local_cluster import WORKLOAD_SETTINGS
from tensormill.spec.options.base import Positional, marked
from tensormill.spec.registry import commands
from tour_inputs import GROUPS, SCALES, write_inputs

SWEEPS = {"max_iter": 5, "tol": 0}
FIT = {"rank": GROUPS, **SWEEPS}
PAIR = {"same": "sender,recipient"}


class Stop(NamedTuple):
    command: str
    source: str | None
    output: str | None = None
    options: dict = {}  # noqa: RUF012
    variant: str = ""

    @property
    def name(self):
        return f"{self.command}{', ' * bool(self.variant)}{self.variant}"


PREPARATIONS = [
    Stop("ingest table", "log.csv", "months.zarr", {"modes": "sender,recipient,time:month", **PAIR}),
    Stop("ingest table", "skills.csv", "skills.zarr", {"modes": "sender,skill"}),
    Stop("ingest table", "edges.csv", "graph.zarr", {"modes": "source,target,view", "same": "source,target"}),
    Stop("ingest text", None, "parallel.zarr", {"parallel": ["aa=aa.jsonl", "bb=bb.jsonl"]}),
]
STOPS = [
    Stop("ingest table", "log.csv", "log.zarr", {"modes": "sender,recipient,time:day", **PAIR}),
    Stop("ingest tns", "log.tns", "tns.zarr"),
    Stop("ingest matrix", "series.csv", "series.zarr"),
    Stop("ingest text", "documents.jsonl", "text.zarr", {"entities": "person,place"}),
    Stop("ingest mail", "mail.mbox", "mail.zarr"),
    Stop("fit cp", "log.zarr", "cp.zarr", FIT),
    Stop("fit cp", "log.zarr", "nonnegative.zarr", FIT | {"nonnegative": "1,2,3"}, "non-negative"),
    Stop("fit cp", "log.zarr", "squares.zarr", FIT | {"loss": "squares"}, "squares"),
    Stop("fit cp", "log.zarr", "complete.zarr", FIT | {"complete": True}, "completion"),
    Stop("fit cmtf", "log.zarr", "cmtf.zarr", FIT | {"side": ["skills.zarr"]}),
    Stop("fit dedicom", "months.zarr", "roles.zarr", FIT | {"starts": 1}),
    Stop("fit tucker", "log.zarr", "tucker.zarr", FIT | {"rank": 4}),
    Stop("fit svd", "text.zarr", "index.zarr", {"rank": 32, "max_iter": 2, "tol": 0}),
    Stop("fit parafac2", "parallel.zarr", "parafac2.zarr", {"rank": 32}),
    Stop("fit tucker1", "parallel.zarr", "tucker1.zarr", {"rank": 32, "max_iter": 2, "tol": 0}),
    Stop("fit lda", "text.zarr", "lda.zarr", FIT | {"rank": 16}),
    Stop("fit ctm", "text.zarr", "ctm.zarr", FIT | {"rank": 16, "lda_sweeps": 5}),
    Stop("fit granger", "series.zarr", "granger.zarr", FIT),
    Stop("communities", "graph.zarr", "communities.zarr", FIT | {"starts": 2, "rounds": 5}),
    Stop("rank", "months.zarr", None, SWEEPS | {"ranks": "2,4", "starts": 2}),
    Stop("anomalies", "nonnegative.zarr"),
    Stop("predict", "complete.zarr", "predicted.csv", {"files": ["cells.csv"]}),
    Stop("search", "index.zarr", None, {"query": ["bak dez fix"]}),
    Stop("relate", "index.zarr", None, {"rows": "person", "columns": "place"}),
    Stop("cluster", "index.zarr", None, {"clusters": GROUPS}),
    Stop("evaluate", "index.zarr", None, {"queries": "queries.jsonl", "qrels": "qrels.csv"}),
    Stop("transform", "index.zarr", "vectors.parquet", {"files": ["new.jsonl"]}),
    Stop("add", "index.zarr", "grown.zarr", {"files": ["new.jsonl"]}),
    Stop("index", "parafac2.zarr", "collection.zarr", {"files": ["mixed.jsonl"]}),
    Stop("match", "ctm.zarr"),
    Stop("paths", "text.zarr"),
    Stop("classify", "text.zarr", None, {"label": "group"}),
    Stop("records", "mail.zarr", None, {"where": ["sender=u0@example.org"], "text": True}),
    Stop("info", "log.zarr"),
    Stop("show", "cp.zarr"),
    Stop("export", "cp.zarr", "factors.csv"),
    Stop("report", "nonnegative.zarr", "report.html"),
    Stop("findings", "log.zarr", "findings.html", {"model": "nonnegative.zarr", "overwrite": True}),
]


def clear(stop):
    if stop.output:
        shutil.rmtree(stop.output, ignore_errors=True)
        with suppress(FileNotFoundError):
            os.remove(stop.output)


def in_python(stop, options):
    function, began = getattr(tm, commands()[stop.command].function_name), time.perf_counter()
    function(*filter(None, [stop.source]), **options, **({"output": stop.output} if stop.output else {}))
    return time.perf_counter() - began


def on_command_line(stop, options):
    line, positional = (
        [*stop.command.split(), stop.source],
        marked(commands()[stop.command].options, Positional),
    )
    for name, value in options.items():
        flag = None if name in positional else "--" + name.replace("_", "-")
        for item in value if isinstance(value, list) else [value]:
            line += [flag] if item is True else [flag, str(item)]
    return run([*TENSORMILL, *filter(None, line), *["-o", stop.output] * bool(stop.output)])[0]


def in_job(stop, options):
    step = {"command": stop.command, "input": stop.source, "output": stop.output, **options}
    with open("job.toml", "w") as job:
        job.write("[[steps]]\n")
        job.writelines(f"{key} = {json.dumps(value)}\n" for key, value in step.items() if value is not None)
    return run([*TENSORMILL, "run", "job.toml", "--force"])[0]


def timings(stop, places, interfaces):
    for where in places:
        for interface in interfaces:
            clear(stop)
            if "scheduler" in commands()[stop.command].options.model_fields:
                yield f"{interface(stop, stop.options | where):.2f}"
            else:
                yield "" if "scheduler" in where else f"{interface(stop, stop.options):.2f}"


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sizes", nargs="*", default=list(SCALES), choices=SCALES)
    parser.add_argument("--only", nargs="+", help="commands to time; the rest must have run before")
    args = parser.parse_args()
    if missing := commands().keys() - {stop.command for stop in STOPS}:
        raise SystemExit(f"the tour lacks {', '.join(missing)}")
    warnings.simplefilter("ignore", tm.TensormillWarning)
    work, stops = args.work.resolve(), [stop for stop in STOPS if stop.command in (args.only or commands())]
    with dask.config.set(WORKLOAD_SETTINGS):
        cluster = LocalCluster(
            n_workers=THREADS, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
    with cluster:
        places = [{"threads": THREADS}, {"scheduler": cluster.scheduler_address}]
        print(machine())
        for size in ("warm-up", *args.sizes):
            write_inputs(folder := work / f"tour-{size}", SCALES.get(size, SCALES["small"]))
            os.chdir(folder)
            for stop in PREPARATIONS:
                clear(stop)
                in_python(stop, stop.options)
            if size == "warm-up":  # It compiles the kernels, and loads them here and on the workers.
                for stop in stops:
                    list(timings(stop, places, [in_python]))
                continue
            interfaces = ["Python", "command", "job"]
            print()
            print_header(size, *interfaces, *(f"cluster: {name}" for name in interfaces))
            for stop in stops:
                print_row(stop.name, *timings(stop, places, [in_python, on_command_line, in_job]))


if __name__ == "__main__":
    main()
