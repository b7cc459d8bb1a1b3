import pytest

from tensormill.recipes.short_forms import Name, joined_names


def joined(*names):
    return [":".join(name) for name in joined_names([Name(*name.split(":")) for name in names])]


@pytest.mark.parametrize(
    ("full", "short"),
    [
        ("person:Paul Volcker", "org:Volcker"),
        ("person:Paul Volcker", "person:Mr. Volcker"),
        ("person:Paul Volcker", "org:VOLCKER"),
        ("person:Leon Febres Cordero", "org:Febres Cordero"),
        ("org:Texaco Inc", "place:Texaco"),
        ("org:Texaco Inc", "org:Texaco Inc."),
        ("org:Hughes Tool Co", "person:Hughes"),
        ("org:Securities and Exchange Commission", "org:SEC"),
        ("org:General Motors Corp", "org:GM"),
    ],
)
def test_a_short_form_joins_its_full_name_before_or_after_it(full, short):
    assert joined(full, short) == [full, full]
    assert joined(short, full, full) == [full] * 3


@pytest.mark.parametrize(
    "names",
    [
        ["person:James Baker", "person:Howard Baker", "person:Baker"],
        ["person:Gerald Ford", "org:Ford Motor Co", "org:Ford"],
        ["org:Texas Instruments Inc", "place:Texas"],
        ["person:George Washington", "place:Washington"],
        ["org:Senate Finance Committee", "org:Senate"],
        ["org:EC Commission", "org:EC"],
        ["org:Securities and Exchange Commission", "org:Sec"],
        ["org:PaineWebber Inc and Advest Inc", "org:PaineWebber Inc"],
        ["org:Inc", "person:Mr", "org:<>"],
    ],
)
def test_a_doubtful_name_stays(names):
    assert joined(*names) == names


def test_a_name_with_a_legal_form_is_an_organisation():
    assert joined("person:Jardine Holdings Ltd", "person:Jardine") == ["org:Jardine Holdings Ltd"] * 2


def test_short_forms_of_one_name_do_not_compete():
    assert joined("org:Hughes", "org:Hughes Tool", "org:Hughes Tool Co") == ["org:Hughes Tool Co"] * 3
