"""A person's addresses are merged, namesakes are not, and lists and robots lead no role."""

import polars as pl
import pytest

import tensormill as tm
from mail_support import mbox, message
from support import cells
from tensormill.cli.main import invoke

BOB, WORK, HOME = "bob@b.example", "zquuxley@work.example", "zelda.q@home.example"
HERS = [
    *(message(f"Dr. Zelda Quuxley <{HOME}>", BOB) for _ in range(2)),
    message(f'"Quuxley, Zélda" <{WORK}>', BOB),
    message(BOB, WORK),
    message(BOB, "cy@work.example"),
]


@pytest.fixture
def mail(write, ingest):
    def read(*messages, **options):
        return ingest("mail", write("box", mbox(*messages)), weight="none", by="none", **options)

    return read


def test_two_addresses_are_one_person_unless_that_is_turned_off(mail):
    x = mail(*HERS)
    assert cells(x) == {(HOME, BOB): 3, (BOB, HOME): 1, (BOB, "cy@work.example"): 1}
    (merged,) = x.summary["merged_people"]
    assert (merged["person"], merged["addresses"]) == (HOME, [HOME, WORK])
    assert "uncommon name" in merged["reason"]
    assert len(tm.records(x, where={"sender": WORK})["messages"]) == 3
    assert cells(mail(*HERS, merge_people=False))[WORK, BOB] == 1


@pytest.mark.parametrize(
    ("first", "second", "people"),
    [
        ("John Smith <js@a.example>", "John Smith <js+lists@mail.a.example>", 1),
        ("John Smith <jsmith@a.example>", "j@m|th @end|ng |rom @@ex@mp|e (John Smith)", 1),
        ("John Smith <john.smith@a.example>", "John Smith <john.smith@c.example>", 2),
        ("John Smith <jsmith@east.isp.example>", "John Smith <jsmith@west.isp.example>", 2),
        ("John Smith <jsmith@a.ac.uk>", "John Smith <jsmith@c.ac.uk>", 2),
        ("María García <mgarcia@a.example>", "Maria Garcia <maria@c.example>", 2),
        ("Zhang Xiaoming <xiaoming@a.example>", "Zhang Xiaoming <xiaoming@c.example>", 2),
        ("Zelda <zelda@a.example>", "Zelda <zelda@c.example>", 2),
        ("Zelda A. Quuxley <quuxley@a.example>", "Zelda B. Quuxley <quuxley@c.example>", 2),
        ("Zelda Quuxley <quuxley@a.example>", "Zelda Quuxley <quuxley2@a.example>", 2),
        ("Zelda Quuxley <quuxley@a.example>", "Zelda Quuxley Jr <quuxley@c.example>", 2),
        ("Zelda Quuxley <quuxley@a.example>", "Zelda Quuxley <tracker@c.example>", 2),
        ("Zelda Quuxley <quuxley@a.example>", "Zelda Quuxley <quuxley-noreply@c.example>", 2),
        ("Zelda Quuxley <zelda.quuxley@a.example>", "Zelda S. Quuxley <s.quuxley@a.example>", 2),
        ("Customer Service <service@a.example>", "Customer Service <service@c.example>", 2),
    ],
)
def test_a_name_alone_merges_nobody(first, second, people, mail):
    assert len(cells(mail(message(first, BOB), message(second, BOB)))) == people


def test_offices_products_and_frequent_surnames_of_the_world_stay_apart(mail):
    names = ["Human Resources", "Accounts Payable", "Investor Relations", "Microsoft Outlook"]
    names += ["Recursos Humanos", "Emeka Okafor", "Mensah Kwame", "Priya Krishnan"]
    senders = [
        f"{name} <{name.replace(' ', '.')}@{host}.example>"
        for name in [*names, "Zelda Quuxley"]
        for host in "ac"
    ]
    merged = mail(*(message(sender, BOB) for sender in senders)).summary["merged_people"]
    assert [one["person"] for one in merged] == ["zelda.quuxley@a.example"]


@pytest.mark.parametrize(
    "more",
    [
        [message(f"Yuri Quuxley <{WORK}>", BOB)],
        [message(BOB, WORK, list_post=f"<mailto:{WORK}>")],
        [message(HOME, WORK), message(WORK, HOME)],
        [
            message(HOME, None, message_id="<a@id>"),
            message(WORK, None, message_id="<b@id>", in_reply_to="<a@id>"),
            message(HOME, None, in_reply_to="<b@id>"),
        ],
    ],
    ids=["shared", "list", "correspondents", "in a thread"],
)
def test_what_tells_against_a_merge(more, mail):
    assert mail(*HERS, *more).summary["merged_people"] == []


def test_a_name_is_common_if_its_words_are_common_in_the_mail(mail):
    others = [message(f"{name} <{name[0]}{name[-1]}@c.example>", BOB) for name in ("Zelda Ox", "Al Quuxley")]
    assert mail(*HERS, *others).summary["merged_people"] == []


def test_the_merges_are_a_file_of_aliases_to_edit(mail, write, tmp_path):
    garbled = message("zquux|ey @end|ng |rom work@ex@mp|e (Zelda Quuxley)", BOB)
    tm.export(x := mail(*HERS, garbled), file := tmp_path / "people.csv", part="aliases")
    assert pl.read_csv(file)["person"].to_list() == [HOME] * 3
    assert cells(mail(*HERS, garbled, aliases=file, merge_people=False)) == cells(x)
    edited = write("edited.csv", file.read_text().replace(f"{HOME},{WORK}", f"{WORK},{WORK}"))
    apart = cells(mail(*HERS, garbled, aliases=edited))
    assert (apart[HOME, BOB], apart[WORK, BOB]) == (3, 1)


def test_filters_take_the_whole_person(mail, tmp_path):
    x = mail(*HERS, exclude=WORK)
    tm.export(x, file := tmp_path / "people.csv", part="aliases")
    assert x.summary["merged_people"] == []
    assert pl.read_csv(file).is_empty()
    assert HOME not in x.labels["sender"]
    inside = mail(*HERS, domains="work.example,b.example")
    assert cells(inside)[WORK, BOB] == 3


def test_lists_and_robots_are_marked_and_lead_no_role(write, tmp_path, capsys):
    robot, the_list, people = "noreply@ci.example", "dev@l.example", [f"p{n}@a.example" for n in range(4)]
    messages = [message(robot, person) for person in people for _ in range(9)]
    messages += [message(person, the_list, list_post=f"<mailto:{the_list}>") for person in people]
    x = tm.ingest_mail(write("box", mbox(*messages)), tmp_path / "x", by="none", balance=False)
    kinds = dict(zip(x.labels["sender"], x.columns("sender")["kind"], strict=True))
    assert kinds == {robot: "robot", the_list: "list", **dict.fromkeys(people, "person")}
    tm.dedicom(x, rank=1, output=(model := tmp_path / "model"))
    (role,) = tm.show(model)["components"]
    assert {item["label"] for item in role["modes"]["sender"]} == set(people)
    assert role["lists_and_robots"][0]["label"] == robot
    assert invoke(["show", str(model)]) == 0
    assert "not people" in capsys.readouterr().out
