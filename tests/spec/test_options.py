import numpy as np
import pytest

from tensormill.spec.errors import InputError
from tensormill.spec.options.base import recorded
from tensormill.spec.options.cp import CpOptions
from tensormill.spec.progress import listening, report
from tensormill.spec.registry import commands


def test_one_message_lists_every_fault():
    with pytest.raises(InputError) as caught:
        CpOptions.parse({"rnak": 3, "tol": float("nan"), "seed": -1})
    for part in ("rank is required", "'rnak' (did you mean 'rank'?)", "tol: ", "seed: ", "(got -1)"):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("theirs", "ours"), [("random_state", "seed"), ("n_iter_max", "max_iter"), ("n_components", "rank")]
)
def test_another_librarys_name_leads_to_ours(theirs, ours):
    with pytest.raises(InputError, match=f"'{theirs}' .did you mean '{ours}'"):
        CpOptions.parse({"rank": 2, theirs: 1})


@pytest.mark.parametrize("rank", [3, "3", np.int64(3), 3.0])
def test_a_number_may_come_as_text_or_from_numpy(rank):
    assert CpOptions.parse({"rank": rank}).rank == 3


@pytest.mark.parametrize("rank", [0, 2.5, "three", None, True])
def test_what_is_not_a_rank_is_refused(rank):
    with pytest.raises(InputError, match="rank"):
        CpOptions.parse({"rank": rank})


def test_where_a_fit_ran_is_not_recorded():
    kept = recorded(CpOptions.parse({"rank": 2, "scheduler": "tcp://127.0.0.1:1", "overwrite": True}))
    assert kept["rank"] == 2
    assert not kept.keys() & {"scheduler", "threads", "workers", "overwrite", "init"}


def test_scheduler_and_workers_exclude_each_other():
    with pytest.raises(InputError, match="not both"):
        CpOptions.parse({"rank": 2, "scheduler": "tcp://127.0.0.1:1", "workers": 2})


@pytest.mark.parametrize("command", commands().values(), ids=commands())
def test_every_command_loads_and_describes_its_options(command):
    assert callable(getattr(command.load(), "fit", command.load()))
    assert all(field.description for field in command.options.model_fields.values())


def test_a_listener_hears_only_its_own_block():
    heard = []
    with listening(lambda *event: heard.append(event)):
        report("inside", 1, 2)
    report("outside", 1, 2)
    assert heard == [("inside", 1, 2, "")]
