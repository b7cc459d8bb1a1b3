"""How people name languages."""

import re

_NAMES = (
    "ar ara arabic; ca cat catalan; cs ces cze czech; da dan danish; de deu ger german; el ell gre greek; "
    "en eng english; eo epo esperanto; es spa spanish; et est estonian; eu eus baq basque; "
    "fa fas per persian; fi fin finnish; fr fra fre french; ga gle irish; he heb hebrew; hi hin hindi; "
    "hu hun hungarian; hy hye arm armenian; id ind indonesian; it ita italian; ja jpn japanese; "
    "ko kor korean; lt lit lithuanian; ne nep nepali; nl nld dut dutch; no nb nor nob norwegian; "
    "pl pol polish; pt por portuguese; ro ron rum romanian; ru rus russian; sr srp serbian; "
    "sv swe swedish; ta tam tamil; th tha thai; tr tur turkish; uk ukr ukrainian; vi vie vietnamese; "
    "yi yid yiddish; zh zho chi chinese"
)
_CODES = {name: names.split()[0] for names in _NAMES.split(";") for name in names.split()}


def language_code(name: str) -> str:
    """Return the code, as `en` for `English`, `eng` or `en-GB`; or an unknown name in lower case."""
    name = name.strip().lower()
    return _CODES.get(re.split(r"[-_]| \(", name)[0], name)


def checked_language(name: str) -> str:
    if not re.fullmatch(r"[a-z]{2,3}([-_]\w+)*", code := language_code(name)):
        raise ValueError("give a language's code, such as en or zh")
    return code
