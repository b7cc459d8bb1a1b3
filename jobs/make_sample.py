"""Write the quickstart's synthetic mail log: four invented teams, each busy in its own season."""

import csv
import random
import sys
from datetime import datetime, timedelta
from pathlib import Path

PEAK_DAY = {"finance": 80, "design": 250, "legal": 430, "sales": 620}
TEAM_SIZE, MESSAGES, DAYS = 8, 2400, 730
STRAY_SHARE = 0.1
FIRST_DAY = datetime(2023, 1, 1)


def messages() -> list[tuple[str, str, str]]:
    generator = random.Random(0)
    teams = {team: [f"{team}{n + 1}@example.org" for n in range(TEAM_SIZE)] for team in PEAK_DAY}
    everyone = [address for members in teams.values() for address in members]
    seniority = [1 / (n + 2) for n in range(TEAM_SIZE)]
    rows = []
    while len(rows) < MESSAGES:
        (team,) = generator.choices(list(teams))
        sender, recipient = generator.choices(teams[team], seniority, k=2)
        day = generator.triangular(PEAK_DAY[team] - 120, PEAK_DAY[team] + 120)
        if generator.random() < STRAY_SHARE:
            (recipient,), day = generator.choices(everyone), generator.uniform(0, DAYS)
        if 0 <= day < DAYS:
            rows.append(((FIRST_DAY + timedelta(days=day)).isoformat(timespec="minutes"), sender, recipient))
    return sorted(rows)


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "sample" / "synthetic-mail.csv"
    with target.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("time", "sender", "recipient"), *messages()])
