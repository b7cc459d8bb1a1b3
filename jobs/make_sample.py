"""Write the synthetic samples: the mail of four invented teams, each busy in its own season."""

import csv
import gzip
import random
import sys
from datetime import datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

PEAK_DAY = {"finance": 80, "design": 250, "legal": 430, "sales": 620}
TEAM_SIZE, MESSAGES, DAYS = 8, 2400, 730
STRAY_SHARE = 0.1
FIRST_DAY = datetime(2023, 1, 1)
NAMES = {
    "finance": [
        "Ada Quill",
        "Ben Marsh",
        "Cleo Vance",
        "Dev Arden",
        "Eva Stroud",
        "Finn Oakes",
        "Gia Pell",
        "Hal Rook",
    ],
    "design": [
        "Ida Frost",
        "Jon Ashby",
        "Kim Lark",
        "Leo Brandt",
        "Mia Thorn",
        "Ned Yarrow",
        "Ola Wren",
        "Pia Crane",
    ],
    "legal": [
        "Rex Alder",
        "Sue Tamsin",
        "Tom Birch",
        "Una Keel",
        "Val Drury",
        "Wes Holt",
        "Xia Fenn",
        "Yan Cole",
    ],
    "sales": [
        "Zoe Hart",
        "Abe Linden",
        "Bea North",
        "Cal Sayer",
        "Dot Ives",
        "Eli Munro",
        "Fay Gale",
        "Gus Tate",
    ],
}
WORDS = {
    "finance": "audit ledger invoice budget accrual receipts payroll forecast",
    "design": "prototype sketch palette layout mockup typeface icons spacing",
    "legal": "contract clause liability settlement counsel licence signature warranty",
    "sales": "discount customer quota pipeline renewal demo territory pricing",
    "outage": "outage server backup restore database downtime alert failover",
}
FILLER = "note draft week plan update question review today list copy detail change point team"
OUTAGE_DAY, OUTAGE_MESSAGES = 500, 60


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


def letters() -> list[tuple[datetime, str]]:
    """Return half of the log as whole messages. A third get an answer, and one day has an outage."""
    generator = random.Random(1)
    written: list[tuple[datetime, str]] = []

    def write(time: datetime, sender: str, to: str, topic: str, subject: str, more: str = "") -> str:
        people = [
            f"{NAMES[one.partition('@')[0][:-1]][int(one.partition('@')[0][-1]) - 1]} <{one}>"
            for one in (sender, to)
        ]
        words = generator.sample(WORDS[topic].split(), 4) + generator.sample(FILLER.split(), 4)
        name, body = f"<{len(written)}@example.org>", " ".join(generator.sample(words, 8)).capitalize()
        head = f"From: {people[0]}\nTo: {people[1]}\nDate: {format_datetime(time)}\nSubject: {subject}\n"
        written.append((time, f"From {sender} {time.ctime()}\n{head}Message-ID: {name}\n{more}\n{body}.\n\n"))
        return name

    for stamp, sender, to in messages()[::2]:
        time, team = datetime.fromisoformat(stamp), sender.partition("@")[0][:-1]
        subject = " ".join(generator.choice(words.split()) for words in (WORDS[team], FILLER)).capitalize()
        name = write(time, sender, to, team, subject)
        if sender != to and generator.random() < 1 / 3:
            later = time + timedelta(minutes=round(generator.expovariate(1 / 180)))
            write(later, to, sender, team, f"Re: {subject}", f"In-Reply-To: {name}\n")
    for minute in range(OUTAGE_MESSAGES):
        sender, to = generator.sample([f"design{n}@example.org" for n in range(1, 5)], 2)
        time = FIRST_DAY + timedelta(days=OUTAGE_DAY, hours=9, minutes=5 * minute)
        write(time, sender, to, "outage", "The server is down")
    return sorted(written)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "sample"
    with (folder / "synthetic-mail.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("time", "sender", "recipient"), *messages()])
    for year in (2023, 2024):
        mailbox = "".join(text for time, text in letters() if time.year == year)
        (folder / f"synthetic-{year}.mbox.gz").write_bytes(gzip.compress(mailbox.encode(), mtime=0))
