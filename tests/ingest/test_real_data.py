import gzip

import numpy as np
import pandas as pd
import pytest

from support import cells


def test_enron_log_gives_the_published_tensor(data, ingest, where):
    file = data / "graphs/enron/messages.csv.gz"
    x = ingest(
        "table",
        file,
        modes="sender,recipient,time:month",
        same="sender,recipient",
        drop_self_loops=True,
        drop_repeats=True,
        weight="log",
        **where,
    )
    assert (x.shape, x.nnz) == ((184, 184, 44), 9838)
    assert (x.summary["rows_read"], x.summary["rows_used"]) == (125_409, 34_427)
    assert x.summary["far_dates"] == [{"mode": "time", "date": "1979-12", "rows": 174}]

    log = pd.read_csv(file).query("time > '1990' and sender != recipient")
    log = log.drop_duplicates(["time", "sender", "recipient"])
    counts = log.groupby(["sender", "recipient", log.time.str[:7]]).size()
    assert cells(x) == pytest.approx((1 + np.log2(counts)).to_dict())


@pytest.mark.parametrize(
    ("name", "modes", "nodes", "nonzeros"),
    [
        ("CollegeMsg.txt.gz", "1,2,3:day", 1899, 33_858),
        ("email-Eu-core-temporal.txt.gz", "1,2,3:day", 986, 221_328),
        ("soc-sign-bitcoinotc.csv.gz", "1,2,4:day", 5881, 35_592),
    ],
)
def test_timed_edge_lists(data, ingest, name, modes, nodes, nonzeros):
    x = ingest("table", data / "graphs/temporal" / name, modes=modes, same="1,2")
    assert (x.shape[:2], x.nnz, x.summary["rows_skipped"]) == ((nodes, nodes), nonzeros, {})


def test_files_become_a_fourth_mode(data, ingest):
    files = data / "graphs/temporal/sx-mathoverflow-*.txt.gz"
    x = ingest("table", files, modes="1,2,kind=@file,3:day", same="1,2")
    assert (x.shape[:3], x.nnz) == ((24_818, 24_818, 3), 105_948 + 154_531 + 150_117)


def test_knowledge_graph_triples(data, ingest):
    x = ingest("table", data / "graphs/knowledge/fb15k-237/*.txt.gz", modes="1,2,3", same="1,3")
    assert (x.shape, x.nnz) == ((14_541, 237, 14_541), 272_115 + 17_535 + 20_466)


def test_undirected_views(data, ingest):
    file = data / "graphs/multiview/aucs/edges.csv.gz"
    x = ingest("table", file, modes="source,target,view", same="source,target", symmetrize=True)
    assert (x.shape, x.nnz) == ((61, 61, 5), 2 * (194 + 193 + 124 + 88 + 21))


def test_json_lines_with_missing_values(data, ingest):
    file = data / "text/news/docs.jsonl.gz"
    x = ingest("table", file, modes="modapte,has_body")
    assert x.summary["rows_used"] == 9603 + 3299
    assert x.summary["rows_skipped"] == {"no modapte": 21_578 - 9603 - 3299}


def test_tab_separated_text_with_bare_quotes(data, ingest):
    file = data / "text/quran/en.tsv.gz"
    rows = [line.split("\t") for line in gzip.decompress(file.read_bytes()).decode().splitlines()[1:]]
    assert cells(ingest("table", file, modes="id,text")) == {(id_, text.strip()): 1 for id_, text in rows}


def test_world_bank_table_as_served(data, ingest):
    file = data / "series/API_NY.GDP.MKTP.KD.ZG_DS2_en_csv_v2.csv"
    x = ingest("matrix", file, label_column="Country Code")
    frame = pd.read_csv(file, skiprows=4, index_col="Country Code").loc[:, "1960":"2016"]
    assert (x.shape, x.absent) == ((264, 57), "unobserved")
    assert cells(x) == pytest.approx(frame.stack().dropna().to_dict())


@pytest.mark.parametrize(("name", "absent"), [("erasmus-2012", "zero"), ("exports-1990s", "unobserved")])
def test_square_tables(data, ingest, name, absent):
    file = data / f"tensors/asymmetric/{name}.csv"
    x = ingest("matrix", file, same="row,column")
    given = pd.read_csv(file, index_col=0, keep_default_na=False, na_values="").stack().dropna()
    assert x.absent == absent
    assert cells(x) == pytest.approx((given[given != 0] if absent == "zero" else given).to_dict())


@pytest.mark.parametrize("name", ["user-user", "user-location", "location-feature", "activity-activity"])
def test_bare_matrices(data, ingest, name):
    file = data / f"tensors/uclaf/{name}.csv.gz"
    np.testing.assert_array_equal(
        ingest("matrix", file).to_scipy().toarray(), np.loadtxt(file, delimiter=",")
    )


def test_frostt_files(data, ingest):
    amino = ingest("tns", data / "tensors/amino/amino.tns.gz")
    assert (amino.shape, amino.nnz, round(amino.norm, 2)) == ((5, 201, 61), 61_282, 47_991.95)
    uclaf = ingest("tns", data / "tensors/uclaf/user-location-activity.tns.gz", shape="164,168,5")
    assert (uclaf.shape, uclaf.nnz) == ((164, 168, 5), 1436)
