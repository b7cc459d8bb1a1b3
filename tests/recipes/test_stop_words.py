"""A stored index tokenises queries as it did its documents, so the lists must never change."""

import hashlib
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from support import ROOT
from tensormill.recipes.stop_words import function_words, snowball_lists

DIGESTS = {
    "da": "26e282167725",
    "de": "60f2df7346d6",
    "en": "cc397ed4bad4",
    "es": "7acf92f13caa",
    "fi": "86edbe6bfad8",
    "fr": "e288eafd2dff",
    "hu": "4db4437b0f3b",
    "it": "fcc13f5f3c83",
    "nl": "e30d3322f01b",
    "no": "a8e62e99ef12",
    "pt": "3a2c1ef1c23d",
    "ru": "50bd8fa27a17",
    "sv": "8b120407fe75",
    "tr": "8ee038fe4ae1",
}


@pytest.mark.parametrize("language", DIGESTS)
def test_snowballs_lists_are_unchanged(language):
    words = " ".join(sorted(snowball_lists()[language]))
    assert hashlib.sha256(words.encode()).hexdigest()[:12] == DIGESTS[language]


def test_no_other_language_has_one():
    assert {name for name in snowball_lists() if len(name) == 2} == set(DIGESTS)


@pytest.mark.parametrize("name", ["de", "deu", "german", "deutsch"])
def test_each_name_of_a_language_finds_its_list(name):
    assert function_words(name, whole_contractions=False) == sorted(snowball_lists()["de"])


def test_the_wheel_carries_the_lists(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        assert "tensormill/recipes/stop_words.toml" in archive.namelist()
