import pickle

import pytest

import tensormill as tm
from tensormill.ingest.errors import LayoutError, MissingColumnsError


@pytest.mark.parametrize(
    "error", [LayoutError("bad row", "; pass --it"), MissingColumnsError("no id", ["id"])]
)
def test_an_error_keeps_its_fields_on_the_way_from_a_worker(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


@pytest.mark.parametrize(
    ("modes", "kind", "ending"),
    [
        ("a,b", LayoutError, "mend the row, or pass --skip-bad-rows"),
        ("a,z", MissingColumnsError, "name columns by position, as in 1,2,3:day"),
    ],
)
def test_a_job_names_the_step_and_keeps_the_class_and_the_hint(write, where, modes, kind, ending):
    write("log.csv", "a,b\n1,2\n3,4\n5,6,7\n8,9\n")
    step = f'name = "x"\ncommand = "ingest table"\ninput = "log.csv"\nmodes = "{modes}"\noutput = "x.zarr"'
    with pytest.raises(kind, match=rf"step 'x': .*log\.csv, line \d: .*{ending}$"):
        tm.run(write("job.toml", f"[[steps]]\n{step}"), **where)
