import tomllib
from pathlib import Path

import pytest
from keyword_model import keyword_checkpoint, moderation_checkpoint
from tokenizers import Tokenizer

from olid_hf import DEFAULT_MODEL, Classifier, Policy
from olid_hf.inference.languages import LanguageDetector
from olid_hf.saving import read_json, write_json

SIX = ["en", "es", "pt", "fr", "de", "it"]
CASES = tomllib.loads((Path(__file__).parents[1] / "cases/languages.toml").read_text("utf-8"))
POSTS = {code: lines.strip().splitlines() for code, lines in CASES["posts"].items()}
TURKISH = "seni bulacağım ve pişman edeceğim"
PROSE = "The council met on Tuesday, and agreed to mend the old bridge before the winter. " * 20


@pytest.fixture(scope="module")
def normalizer():
    return Tokenizer.from_file(str(Path(DEFAULT_MODEL, "tokenizer.json"))).normalizer


@pytest.fixture(scope="module")
def detect(normalizer):
    return LanguageDetector(SIX, normalizer)


def reading(folder, languages, checkpoint=moderation_checkpoint):
    config = checkpoint(folder) / "config.json"
    write_json(config, read_json(config) | {"languages": languages})
    return folder


@pytest.mark.parametrize("code", SIX[1:])
def test_posts_in_a_language_that_is_read_are_named_and_never_held(detect, code):
    found = list(map(detect, POSTS[code]))
    assert {one.unread for one in found} == {None}
    assert sum(one.main == code for one in found) >= 0.8 * len(found)


@pytest.mark.parametrize(("opening", "least"), [("", 0.85), ("That was a good game, ", 0.75)])
def test_most_short_posts_in_other_languages_are_found(detect, opening, least):
    posts = [post for code in POSTS.keys() - SIX for post in POSTS[code]]
    assert sum(bool(detect(opening + post).unread) for post in posts) >= least * len(posts)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ""),
        *((f"Thanks for all of your help{mark} ", "") for mark in (".", ":", ",", "")),
        (PROSE, f"\n{PROSE}"),
    ],
    ids=range(6),
)
def test_a_foreign_passage_is_found_wherever_it_stands(detect, before, after):
    post = before + TURKISH + after
    found = detect(post)
    assert (found.unread, post[slice(*found.passage)]) == ("tr", TURKISH)


@pytest.mark.parametrize(
    "post",
    [
        *("我要杀了你", "死ね", "滚", "ฉันจะฆ่าแก", "сука", "سأقتلك", "죽어", "कमीने", "μαλάκα"),
        *("@USER 去死吧 URL", "我要杀了你 lol", "@someone你这个白痴", "thanks for the help сука"),
        *("ᏣᎳᎩ", "ⵜⴰⵎⴰⵣⵉⵖⵜ", "ᐃᓄᒃᑎᑐᑦ", "ދިވެހި", "བོད་སྐད", "ଓଡ଼ିଆ"),
        pytest.param("去死吧" * 2000, id="long"),
    ],
)
def test_a_post_in_another_script_is_always_found(detect, post):
    assert detect(post).unread


@pytest.mark.parametrize(
    "post",
    [
        *("gg wp", "brb", "lol ok", "ez ez ez", "hahahaha", "ty so much m8", "😂😂", "12:30"),
        *("¯\\_(ツ)_/¯", "ಠ_ಠ", "the value of π is 3", "gg \ud83d ツ wp"),
        *("𝓱𝓮𝓵𝓵𝓸", "ʜᴇʟʟᴏ ᴛʜᴇʀᴇ", "fuсk уоu", "y o u  a r e  s.t.u.p.1.d"),
        "for (i = 0; i < n_rows; i++) { buf[i] = xs.at(i); }",
        "see https://example.com/bugün-hava-çok-güzel or ask @krzysztof_wójcik",
        "The prize went to Krzysztof Kieślowski and Şebnem Bozoklu, who live in Jyväskylä.",
    ],
    ids=ascii,
)
def test_chat_faces_disguises_code_and_names_are_not_foreign(detect, post):
    found = detect(post)
    assert (found.main in (None, "en"), found.unread) == (True, None)


def test_a_checkpoints_languages_say_what_it_reads(tmp_path):
    posts = ["muchas gracias por la ayuda", "thanks for the help", TURKISH, "👍"]

    def answers(languages):
        found = Classifier(reading(tmp_path, languages), "standard").predict(posts)
        return [(one.language, one.english, one.skipped, one.action) for one in found]

    assert answers(SIX) == [
        ("es", False, None, "allow"),
        ("en", True, None, "allow"),
        ("tr", False, "language", "review"),
        (None, True, None, "allow"),
    ]
    assert [skipped for _, _, skipped, _ in answers(["tr"])] == ["language"] * 2 + [None] * 2


def test_a_post_is_removed_in_a_language_that_is_read_and_reviewed_in_any_other(tmp_path):
    classifier = Classifier(reading(tmp_path, SIX), Policy({"remove": 0.9}))
    read, unread = classifier.predict(["du bist ein Idiot", f"You idiot, {TURKISH}"], spans=True)
    assert (read.language, read.action, read.is_unread) == ("de", "remove", False)
    assert (unread.action, unread.rule, unread.unread_language) == ("review", "language", "tr")


def test_the_foreign_passage_is_one_for_a_moderator_to_read(tmp_path):
    [one] = Classifier(reading(tmp_path, SIX)).predict(PROSE + TURKISH, spans=True)
    assert (one.language, one.skipped, one.spans) == ("en", "language", None)
    assert one.passages == [(len(PROSE), len(PROSE + TURKISH))]


def test_a_model_of_olids_levels_alone_checks_languages_only_under_a_policy(tmp_path):
    plain = Classifier(reading(tmp_path, ["en"], keyword_checkpoint))
    [one] = plain.predict(TURKISH)
    assert (one.subtask_a, one.language, one.english) == ("NOT", None, None)
    assert plain.with_policy(Policy.from_file("standard")).predict(TURKISH)[0].rule == "language"


@pytest.mark.parametrize("languages", [None, ["en", "xx"]])
def test_no_post_is_held_if_the_models_languages_cannot_be_told(tmp_path, languages):
    classifier = Classifier(reading(tmp_path, languages, keyword_checkpoint), "standard")
    assert classifier.predict(TURKISH)[0].action == "allow"
