import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensormill.spec.errors import InputError
from tensormill.workflow.checking import check_job
from tensormill.workflow.jobs import read_job
from tensormill.workflow.parameters import expand

TRICKY = st.lists(
    st.sampled_from(["${", "}", "$", "{", "a", "b", "${a}", "${b}", "\\1", "@", "/", "\0", "é"])
)
TEMPLATES = TRICKY.map("".join)
VALUES = st.recursive(
    TEMPLATES | st.integers(-2, 9) | st.booleans(), lambda inner: st.lists(inner, max_size=3)
)


@given(TEMPLATES, TEMPLATES)
def test_a_value_goes_in_once_and_as_it_is(a, b):
    assert expand("$<${a}|${b}>}", {"a": a, "b": b}) == f"$<{a}|{b}>}}"


@given(VALUES)
def test_a_parameter_alone_keeps_its_type_at_any_depth(value):
    assert expand({"k": ["${a}"]}, {"a": value})["k"][0] is value


@pytest.mark.parametrize("text", ["${a.__class__}", "${__import__('os')}", "${HOME}", "${a:-1}", "${}"])
def test_nothing_is_evaluated(text):
    with pytest.raises(InputError, match="not among the"):
        expand(text, {"a": 1})


def test_any_job_is_read_or_refused_with_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, accepted = tmp_path / "job.toml", []
    plain = {"input": "${a}.zarr", "output": "${b}", "rank": 2, "init": "m", "seed": 0}

    @settings(max_examples=300)
    @given(
        st.dictionaries(st.sampled_from([*plain, "name", "command"]), VALUES, max_size=1),
        st.dictionaries(st.sampled_from(["a", "b", "rank", "step1.input", "init"]), VALUES, max_size=1),
    )
    def check(changes, set_by_caller):
        table = {"command": "fit cp"} | plain | changes
        lines = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
        file.write_text("\n".join(["[parameters]", "a = 'x'", "b = 'y'", "[[steps]]", *lines]))
        try:
            job = read_job(file, set_by_caller)
        except InputError as error:
            assert str(error).startswith(str(file))
        else:
            accepted.append(job)
            with pytest.raises(InputError):  # No input exists.
                check_job(job)

    check()
    assert len(accepted) > 10
    assert list(tmp_path.iterdir()) == [file]
