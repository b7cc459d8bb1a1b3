import polars as pl
import pytest

import tensormill as tm
from support import ROOT


@pytest.mark.filterwarnings("ignore::tensormill.TensormillWarning")
def test_hostile_labels_stay_text_and_every_link_leads_to_its_evidence(stores, browser, tmp_path):
    log = pl.read_csv(ROOT / "jobs/sample/synthetic-mail.csv")
    leaders = [
        f"{team}{at}@example.org" for at in (1, 2, 3) for team in ("legal", "sales", "design", "finance")
    ]
    log = log.with_columns(pl.col("sender", "recipient").replace(leaders, stores.hostile))
    log.rename({"sender": "<i>from</i>"}).write_parquet(tmp_path / "log.parquet")
    result = tm.explore(tmp_path / "log.parquet", tmp_path / "out", {"rank": 4})
    browser.open(tmp_path / "out/report.html")
    assert not browser.complaints()
    assert len(browser.requests()) == 1
    assert browser.evaluate("document.querySelectorAll('script, img, b, i').length") == 0
    assert any(stores.hostile[0] in text for text in browser.texts("article > p"))
    assert "\u202e" not in browser.evaluate("document.body.textContent")
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    cited = (
        "[...document.querySelectorAll('.main a')].map(a => document.querySelector(a.hash + ' "
        "table').rows.length)"
    )
    assert browser.evaluate(cited) == [6] * sum(one["leading"] for one in result.findings)
    assert "'=SUM(A1:A9)" in (tmp_path / "out/report-patterns.csv").read_text()
