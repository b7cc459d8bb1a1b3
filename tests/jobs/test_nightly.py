from datetime import date, timedelta

import numpy as np
import polars as pl

import tensormill as tm
from support import ROOT
from tensormill.cli.views.render import render

TEAMS = ["design", "legal", "sales"]


def write_night(folder, night):
    """Each night has two new weeks and a new member per team, and another team is the busiest."""
    generator, rows = np.random.default_rng(night), ["time,sender,recipient"]
    for at, team in enumerate(TEAMS):
        count = 900 * 2**night if at == night else 400
        for sender, recipient in generator.integers(0, 5 + night, (count, 2)):
            day = date(2024, 1, 1) + timedelta(weeks=2 * night + (generator.random() < 0.1 + 0.4 * at))
            rows.append(f"{day},{team}{sender},{team}{recipient}")
    (folder / f"night-{night}.csv").write_text("\n".join(rows))


def test_components_keep_their_ids_over_three_nights(tmp_path):
    def run():
        return tm.run(ROOT / "jobs/nightly.toml", logs=tmp_path / "*.csv", out=tmp_path / "out", rank=3)

    teams = []
    for night in range(3):
        write_night(tmp_path, night)
        record = run()
        tensor, model, _, shown = (step["result"] for step in record["steps"])
        assert tensor["shape"] == [3 * (5 + night)] * 2 + [2 * night + 2]
        components = shown["components"]
        teams.append({item["component"]: item["modes"]["sender"][0]["label"][:-1] for item in components})
        assert [item["drift"] is not None for item in components] == [night > 0] * 3
        assert (", drift 0." in render(shown)) == (night > 0)

        assert [step["status"] for step in run()["steps"]] == ["skipped"] * 3 + ["done"]
        table = pl.read_parquet(tmp_path / "out/factors.parquet")
        assert set(table.select("component", "weight", "drift", "run_id").rows()) == {
            (item["component"], item["weight"], item["drift"], record["run_id"]) for item in components
        }
        (tmp_path / f"night-{night}.csv").unlink()  # The tensor keeps the rows of a log that has gone.
    assert teams[0] == teams[1] == teams[2]
    assert [next(iter(team.values())) for team in teams] == TEAMS  # The order by weight did change.
    assert model["retired_component_ids"] == []
