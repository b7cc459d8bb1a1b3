from support import ROOT
from tensormill.cli.reference import reference


def test_the_options_page_is_current():
    page = (ROOT / "docs/options.md").read_text(encoding="utf-8")
    assert page == reference(), "run: python -m tensormill.cli.reference > docs/options.md"
