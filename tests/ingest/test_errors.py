import pickle

import pytest

from tensormill.ingest.errors import LayoutError, MissingColumnsError


@pytest.mark.parametrize(
    "error", [LayoutError("bad row", "; pass --it"), MissingColumnsError("no id", ["id"])]
)
def test_an_error_keeps_its_fields_on_the_way_from_a_worker(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
