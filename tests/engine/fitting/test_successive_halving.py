from tensormill.engine.fitting.successive_halving import current_rung


def contest(objective, starts, max_iter=500):
    """Every run that is asked for, as (start, sweeps)."""
    runs, objectives = [], []
    while (rung := current_rung(objectives, starts, max_iter, 0.0)).waiting:
        runs.append((rung.waiting[0], rung.sweeps))
        objectives.append(objective(*runs[-1]))
    return runs


def test_the_best_quarter_go_on_and_a_late_leader_wins():
    runs = contest(lambda start, sweeps: {(3, 20): 1, (6, 20): 2, (6, 40): 0}.get((start, sweeps), 5), 8)
    assert runs == [*((start, 20) for start in range(8)), (3, 40), (6, 40), (6, 500)]


def test_rounding_does_not_choose_the_winner_and_max_iter_bounds_every_rung():
    assert contest(lambda start, _: 1 - 1e-13 * start, 3, max_iter=7) == [(0, 7), (1, 7), (2, 7), (0, 7)]
