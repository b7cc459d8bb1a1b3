"""Mail as many programs, lists and archives write it."""

import base64
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from mail_support import mbox, message
from tensormill.ingest.readers.mail.addresses import parse_addresses
from tensormill.ingest.readers.mail.bodies import parse_bodies, texts_of
from tensormill.ingest.readers.mail.charsets import decoded
from tensormill.ingest.readers.mail.dates import parse_dates
from tensormill.ingest.readers.mail.quotations import own_words

ANN, BOB, CY, DEV = "ann@a.example", "bob@b.example", "cy@c.example", "dev@lists.example"


@pytest.fixture
def read(write, ingest):
    """The messages of a mailbox, in its order."""

    def read(content, **options):
        x = ingest("mail", write("box", content), tensor="messages", **options)
        return sorted(tm.records(x, top=99)["messages"], key=lambda sent: sent["start"])

    return read


def mailboxes(field):
    return parse_addresses(pl.DataFrame({"value": [field]})).rows()


def words_of(content):
    texts = texts_of(parse_bodies([content if isinstance(content, bytes) else content.encode()]))
    return own_words(pl.Series([""]), texts, ())[0][0].split()


@pytest.mark.parametrize("first", ["From - Tue Mar 05 08:00:00 2024", "From "])
def test_separators_with_and_without_dates_may_be_mixed(first, read):
    lines = [first, "From ", "From - Tue Mar 05 09:00:00 2024", "From -", f"From {ANN}", "From \r"]
    patch = f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nFrom: {CY}\nSubject: patch\n\nFrom \nhere on\n"
    found = read("".join(f"{line}\n{message(body=patch)}\n" for line in lines))
    assert [sent["sender"] for sent in found] == [ANN] * len(lines)


def test_a_robot_that_gives_all_its_messages_one_id_loses_none(read):
    dates = ["2024-03-05T08:00", "2024-03-05T20:00", "2024-03-09T08:00", "2024-03-05T08:00"]
    alerts = [message(date=date, message_id="<alert>") for date in dates]
    copies = [message(CY, date=date, message_id="<post>") for date in dates[:2]]
    assert [sent["copies"] for sent in read(mbox(*alerts, *copies))] == [2, 1, 1, 2]


def test_the_author_is_found_behind_a_list_or_relay(read):
    via, post = f"Ann Lee via Dev <{DEV}>", {"list_post": f"<mailto:{DEV}>"}
    authors = [
        (ANN, message(via, DEV, reply_to=f"Ann Lee <{ANN}>", **post)),
        (ANN, message(via, DEV, reply_to=f"{DEV}, {ANN}")),
        (ANN, message(via, DEV, reply_to=DEV, cc=f"Cy <{CY}>, Ann Lee <{ANN}>", **post)),
        (ANN, message(f"\"'Ann Lee' via Dev\" <{DEV}>", DEV, x_original_sender=ANN, reply_to=CY)),
        (ANN, message("Ann Lee <relay+1@r.example>", DEV, x_original_from=f"Ann Lee <{ANN}>")),
        (ANN, message(f"Ann Lee <{DEV}>", DEV, reply_to=f"Ann Lee <{ANN}>", **post)),
        (BOB, message(f"=?utf-8?q?B=C3=B6b_via_Dev?= <{DEV}>", DEV, cc=f"Böb <{BOB}>")),
        ("eve ott", message("dev at lists.example (Eve Ott via Dev)", None)),
        (CY, message(f"Cy Via Poe <{CY}>", via, reply_to=BOB, **post)),
        (DEV, message(DEV, CY, reply_to=BOB, **post)),
    ]
    found = read(mbox(*(sent for _, sent in authors)))
    assert [sent["sender"] for sent in found] == [author for author, _ in authors]
    assert [found[at]["name"] for at in (0, 6, 9)] == ["Ann Lee", "Böb", ""]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (f"Ivy Orr; {BOB}; Cy Poe ({CY})", [("ivy orr", ""), (BOB, ""), (CY, "Cy Poe")]),
        (f"de la Paz, José; {BOB}", [("de la paz, josé", ""), (BOB, "")]),
        (f"root, {BOB}", [("root", ""), (BOB, "")]),
        (f"van Roe, Bob <{BOB}>, {CY}", [(BOB, "van Roe, Bob"), (CY, "")]),
        (f'"Roe, Bob" {BOB}', [(BOB, "Roe, Bob")]),
        (f"Bob Roe {BOB}, Cy {CY}", [(BOB, "Bob Roe"), (CY, "Cy")]),
        (f"Bob <@one.example,@two.example:{BOB}>", [(BOB, "Bob")]),
        (f"Bob [mailto:{BOB}]", [(BOB, "Bob")]),
        (f"{BOB}<mailto:{BOB}>", [(BOB, BOB)]),
        ("bob (at) b.example (Bob)", [(BOB, "Bob")]),
        ("Bob <bob[at]b.example>, cy(at)c.example", [(BOB, "Bob"), (CY, "")]),
        (f"Roe, Bob (AT) <{BOB}>, Cy (AT) {CY}", [(BOB, "Roe, Bob (AT)"), (CY, "Cy")]),
        (f"Bob Roe, Jr., <{BOB}>", [(BOB, "Bob Roe, Jr.")]),
        (f"{CY}, orr.ivy\xa0jo@x.org", [(CY, ""), ("orr.ivy\xa0jo@x.org", "")]),
        (f"Bob\xa0Roe\xa0{BOB},\xa0cy\xa0@c.example", [(BOB, "Bob Roe"), (CY, "")]),
        ("root@[192.0.2.1]", [("root@[192.0.2.1]", "")]),
        ("bob @ b.example", [(BOB, "")]),
        ("|vy @end|ng |rom m@||@org (Ivy Orr)", [("|vy @end|ng |rom m@||@org", "Ivy Orr")]),
        ("jo m@iii@g oii x@org (Jo)", [("jo m@iii@g oii x@org", "Jo")]),
        ("jo en x.example (Jo)", [("jo en x.example", "Jo")]),
        ("Ivy Orr <[hidden email]>, [EMAIL PROTECTED] (Jo)", [("ivy orr", ""), ("jo", "Jo")]),
        ("Ivy <i...@x.org>, Ida <i...@x.org>", [("ivy i...@x.org", "Ivy"), ("ida i...@x.org", "Ida")]),
        ("unlisted-recipients:; (none were given)", []),
    ],
)
def test_a_field_gives_each_of_its_people_once(field, expected):
    assert mailboxes(field) == expected


@given(
    st.lists(st.sampled_from([*' ,;:<>()[]"\\@|.', "ann", " at ", BOB, "mailto:", "=?x?q?a?="]), max_size=12)
)
def test_any_field_is_read_and_hides_no_mailbox_before_it(scraps):
    assert mailboxes(f"Cy <{CY}>, {''.join(scraps)}")[0] == (CY, "Cy")


def test_zones_and_clocks_in_other_spellings():
    dates = [
        "Wed, 6 Mar 2024 01:15:00 +02:00",
        "Wed, 6 Mar 2024 01:15:00 GMT+0200",
        "Wed, 6 Mar 2024 04:45 UTC+5:30",
        "6 Mar 2024 01:15:00 +02",
        "6 Mar 2024 01:15:00 0200",
        "Tue Mar 5 23:15:00 24",
        "Wed, 6 Mar 2024 08:15:00 JST",
        "Wed, 6 Mar 2024 01:15:00 MET DST",
        "Wed, 6 Mar 2024 00:15:00 (CET)",
        "Wed Mar  6 00:15:00 CET 2024",
        "Tue Mar  5 18:15:00 2024 -0500",
        "Tue Mar  5 23:15:00 2024",
        "Wed Mar 06 2024 01:15:00 GMT+0200 (Eastern European Standard Time)",
        "Tuesday, March 5, 2024 11:15 PM",
        "March 5, 2024 at 6:15:00 p.m. EST",
        "Wed, 6 Mar 2024 12:15 AM +0100",
        "Tue,5 Mar 24 23.15.00 GMT",
        "2024/03/06 08:15:00 +0900",
        "2024-03-05T18:15:00.25-05:00",
        "20240305T231500Z",
    ]
    seconds = dict(zip(dates, parse_dates(pl.Series(dates))["seconds"], strict=True))
    assert seconds == dict.fromkeys(dates, datetime(2024, 3, 5, 23, 15, tzinfo=UTC).timestamp())


@given(
    st.datetimes(datetime(1980, 1, 1), datetime(2060, 1, 1)),
    st.integers(-48, 56),
    st.sampled_from(["%d %b %Y %I:%M:%S %p %z", "%a %b %d %H:%M:%S GMT%z %Y", "%Y-%m-%d %H:%M:%S %z"]),
    st.text("0123456789:+-. TZPMar", max_size=24),
)
def test_a_date_is_read_as_it_was_written_and_noise_stops_nothing(moment, quarters, form, noise):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=15 * quarters)))
    assert parse_dates(pl.Series([moment.strftime(form), noise]))["seconds"][0] == moment.timestamp()


def test_a_zone_of_several_places_gives_way_to_the_received_field(read):
    date, received = "6 Mar 2024 04:45:00 IST", "by host; 5 Mar 2024 23:15:02 +0000"
    found = read(mbox(message(date=date, received=received), message(date=date)))
    assert [sent["date"] for sent in found] == ["2024-03-05T23:15:02Z", "2024-03-06T04:45:00Z"]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("windows-874", "cp874", "สวัสดี"),
        ("ISO-8859-8-I", "iso8859-8", "שלום"),
        ("gb2312", "gbk", "陶喆"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("iso-2022-kr", "iso2022_kr", "한국"),
        ("cp850", "cp850", "Müller"),
        ("utf-8*de", "utf-8", "Müller"),
        ("unknown-8bit", "utf-8", "Müller"),
    ],
)
def test_a_label_decodes_words_and_bodies(label, codec, text):
    data = text.encode(codec)
    halves = [f"=?{label}?B?{base64.b64encode(half).decode()}?=" for half in (data[:3], data[3:])]
    assert decoded(f"Ünal, {' '.join(halves)} too") == f"Ünal, {text} too"
    assert words_of(f"Content-Type: text/plain; charset={label.partition('*')[0]}\n\n".encode() + data) == [
        text
    ]


def test_text_without_a_label_is_utf8_or_else_western(read):
    body = "naïve мир\n".encode() + "señor\n".encode("cp1252")
    for header in (b"Subject: x", b"Content-Type: text/plain; charset=us-ascii", b"Content-Type: text"):
        assert words_of(header + b"\n\n" + body) == ["naïve", "мир", "señor"]
    russian = mbox(message(subject="письмо", content_type="text/plain; charset=koi8-r")).encode("koi8-r")
    found = read(russian + mbox(message(subject="señor")).encode("cp1252"))
    assert [sent["subject"] for sent in found] == ["письмо", "señor"]


@pytest.mark.parametrize("ending", ["", "s", "ss"])
def test_a_base64_body_is_read_above_a_footer(ending):
    text, footer = "okapi " * 20 + f"gnu{ending}", f"{'_' * 40}\nDev mailing list -- {DEV}\nTo leave, write\n"
    body = base64.encodebytes(text.encode()).decode() + footer
    assert words_of(message(body=body, content_transfer_encoding="base64")) == text.split()


def test_flowed_lines_are_joined_and_a_multipart_without_parts_is_text():
    body = "tall gir \naffe and  \ngnu \n> quo \n> ted\nemu \n-- \nAnn\n"
    flowed = message(body=body, content_type='text/plain; format=flowed;\n DelSp="Yes"')
    assert words_of(flowed) == ["tall", "giraffe", "and", "gnu", "emu"]
    assert words_of(message(body="gnu\n", content_type="multipart/mixed; boundary=b")) == ["gnu"]


@pytest.mark.parametrize(
    "quotation",
    [
        f"On Tue, 5 Mar 2024 at 09:10, Bob Roe <\n{BOB}> wrote:\n\n> zebra\n",
        f"On Tue, 5 Mar 2024 at 09:10, Bob Roe <{BOB}\n> wrote:\n\n> zebra\n",
        f"On Tue, 5 Mar 2024 at 09:10, Bob Roe <{BOB}>\nwrote:\n> zebra\n",
        f"Am Di., 5. März 2024 um 09:10 Uhr schrieb Bob Roe <\n{BOB}>:\n\n> zebra\n",
        "Le 05/03/2024 à 09:10, Bob Roe a écrit\xa0:\n> zebra\n",
        "W dniu 5.03.2024 o 09:10, Bob Roe pisze:\n> zebra\n",
        "在 2024/3/5 9:10, Bob Roe 写道：\n> zebra\n",
        f"вт, 5 мар. 2024 г. в 09:10, Bob Roe <{BOB}>:\n\n> zebra\n",
        "On 5 March 2024 at 09:10, Bob Roe wrote:\n| zebra\n| zebra\n",
        "    Robert> zebra\n    Robert>\n",
        f"On Tuesday, March 5, 2024, 09:10:00 AM EST, Bob Roe <{BOB}> wrote: \n\n zebra\n\nzebra\n",
        f"Em terça-feira, 5 de março de 2024 09:10, Bob Roe <{BOB}> escreveu:\n\nzebra\n",
        "Från: Bob Roe\nSkickat: den 5 mars 2024 09:10\nTill: Ann\nÄmne: zebra\n\nzebra\n",
        "发件人： Bob Roe\n发送时间： 2024-03-05\n主题： zebra\nzebra\n",
        "-----Messaggio originale-----\nDa: Bob Roe\n\nzebra\n",
    ],
)
def test_quotations_of_other_programs_and_languages_are_left_out(quotation):
    assert words_of(message(body=f"okapi\n\n{quotation}")) == ["okapi"]


@pytest.mark.parametrize(
    "body",
    [
        "On 5 March at 10:30 okapi\nOn 4 March at 09:10, Bob wrote:\n> zebra\n",
        f"On 5 March 2024 09:10, Bob <{BOB}> wrote:\n\nzebra\n\nokapi\n",
        f"Hi Bob,\n\nOn 5 March 2024 09:10, Bob <{BOB}> wrote:\n\nzebra\n\nokapi\n",
        f"Thanks.\n\nOn 5 March 2024 09:10, Bob <{BOB}> wrote:\n\nokapi\n> zebra\n",
        "Try this.\n\n----- >8 -----\nSubject: a patch\n\nokapi\n",
        "I wrote this okapi:\n> zebra\n",
        "| okapi | 3 |\n",
    ],
)
def test_the_authors_words_stay_beside_a_quotation(body):
    assert any("okapi" in word for word in words_of(message(body=body)))
