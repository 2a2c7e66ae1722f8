import os
import pickle
import subprocess
import sys
import unicodedata

import pytest
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import WORDS

from olid_hf import Preprocessor, preprocess

FAMILY = "👩\u200d👩\u200d👧"
WALES = "🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"
POSTS = ["You’re SO #VeryStupid!!", "thankss @ann 😍🖕🏽", "", None, "the 3rd idoit &amp; I"]


def tokens(text, style="paper1", vocabulary=None):
    known = None if vocabulary is None else vocabulary.split()
    return " ".join(Preprocessor(style, known).tokenize(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What A Day", "what a day"),
        ("well,(really)?!..", "well , ( really ) ? ! . ."),
        ("Don't, you're, he's, I'd", "do n't , you 're , he 's , i 'd"),
        ("WE'VE, I'M, THEY'LL, CAN'T", "we 've , i 'm , they 'll , ca n't"),
        ("shouldn't've", "should n't 've"),
        ("don’t ‘go’ it´s “here”", "do n't ' go ' it 's \" here \""),
        ("7 or 1,250.75 at 09:30 for $4", "<number> or <number> at <number> for $ <number>"),
        ("1st 22ND 3rd 104th", "<number> <number> <number> <number>"),
        ("5things 2stop", "<number> things <number> stop"),
        ("@USER @real_name9 URL https://example.com/a?b=1", "<user> <user> <url> <url>"),
        ("me@example", "me @ example"),
        ("salt &amp; pepper &gt; don&#39;t &#x1F602;", "salt & pepper > do n't 😂"),
        ("escaped &amp;amp; twice &amp;lt;", "escaped & twice <"),
        ("rock&roll", "rock & roll"),
        ("#WorstDayEver #thisisgreat", "# worst day ever # this is great"),
        ("#ThisIsNOTFine #go_home #vote2020", "# this is not fine # go _ home # vote <number>"),
        ("𝐛𝐨𝐥𝐝 ｗｉｄｅ hid\u200bden", "bold wide hidden"),
        ("café cafe\u0301", "cafe cafe"),
        ("hello 你好", "hello <unk>"),
    ],
)
def test_paper_1(text, expected):
    assert tokens(text) == expected


@pytest.mark.parametrize("picture", ["😂", "❤\ufe0f", "👍🏿", FAMILY, "🇳🇿", WALES, "7\ufe0f\u20e3"])
def test_an_emoji_is_one_token_however_it_is_built(picture):
    assert preprocess.tokenize(f"so{picture}{picture}good") == ["so", picture, picture, "good"]


@pytest.mark.parametrize(
    ("text", "vocabulary", "expected"),
    [
        ("👍🏿", "👍🏿 👍", "👍🏿"),
        ("👍🏿", "👍", "👍"),
        ("❤\ufe0f", "❤", "❤"),
        (FAMILY, "👩 👧", "👩 👩 👧"),
        ("👩🏽\u200d🚀", "👩\u200d🚀 👩 🚀", "👩\u200d🚀"),
        ("🇳🇿", "👍", "<unk>"),
    ],
)
def test_an_unknown_emoji_falls_back_on_a_plainer_one(text, vocabulary, expected):
    assert tokens(text, vocabulary=vocabulary) == expected


@pytest.mark.parametrize(
    ("text", "vocabulary", "expected"),
    [
        ("GoodMorning", "goodmorning good morning", "goodmorning"),
        ("goodmorning", "good morning", "good morning"),
        ("freind", "freind friend", "freind"),
        ("freind", "friend", "friend"),
        ("GoodFreind", "good friend", "good friend"),
        ("goodmorning", "good", "good <unk>"),
        ("café", "café cafe", "café"),
        ("zebra ?", "friend", "<unk> <unk>"),
    ],
)
def test_only_unknown_words_are_segmented_then_corrected(text, vocabulary, expected):
    assert tokens(text, vocabulary=vocabulary) == expected


def test_correction_prefers_the_commoner_word():
    assert tokens("thw", "paper2", "thaw the tow") == "the"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don’t, WON'T and can't", "i do not will not and can not"),
        ("we're they've I'm you'll he'd", "we are they have i am you will he would"),
        ("It's John's, let's go", "it is john 's let us go"),
        ("wait: this, that &amp; more!? yes; no.", "wait this that more yes ; no ."),
        ("?!", "<unk>"),
    ],
)
def test_paper_2(text, expected):
    assert tokens(text, "paper2") == expected


def test_paper_2_corrects_but_does_not_segment():
    assert tokens("freind goodmorning", "paper2", "friend good morning") == "friend <unk>"


def test_plain_only_lowers_and_splits_at_spaces():
    assert tokens("Don't  GO! freind", "plain", "don't go ! friend") == "don't <unk> <unk>"


@pytest.mark.parametrize("style", ["paper1", "paper2", "plain"])
@pytest.mark.parametrize("text", ["", " \r\n\t", "ab" * 5000], ids=["empty", "blank", "endless"])
def test_no_word_at_all_is_one_unknown_token(style, text):
    assert tokens(text, style) == "<unk>"


def test_an_entity_too_long_to_be_one_stays_text():
    assert tokens(f"&#{'9' * 5000};") == "& # <number> ;"


def test_a_pile_of_accents_is_normalised_in_bounded_parts(monkeypatch):
    lengths, normalize = [], unicodedata.normalize

    def watched(form, text):
        lengths.append(len(text))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", watched)
    assert tokens("so " + "\u0301\u0316" * 5000 + "good") == "so good"
    assert max(lengths) <= 1000


def test_a_long_post_gives_the_tokens_of_its_sentences():
    sentence = "I don't like 𝐭𝐡𝐢𝐬 café, @ann. "
    assert preprocess.tokenize(sentence * 200) == preprocess.tokenize(sentence) * 200


@pytest.mark.parametrize("style", ["paper1", "paper2", "plain"])
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(text=st.text() | st.text("aI n't’#@&;1\u200d\ufe0f\u0301👩🏽🇳"))
def test_any_text_gives_known_tokens(style, text):
    found = Preprocessor(style, WORDS[1:]).tokenize(text)
    assert found
    assert set(found) <= set(WORDS[1:])


def test_map_adds_the_same_tokens_in_one_process_or_two():
    posts, function = Dataset.from_dict({"text": POSTS}), Preprocessor(vocabulary=WORDS)
    expected = [function.tokenize(post or "") for post in POSTS]
    for processes in (None, 2):
        mapped = posts.map(function, batched=True, num_proc=processes)
        assert mapped.to_dict() == {"text": POSTS, "tokens": expected}


def test_a_pickle_keeps_the_settings():
    copy = pickle.loads(pickle.dumps(Preprocessor("paper2", ["do", "not"], "body")))
    assert copy({"body": ["don't leave!"]}) == {"tokens": [["do", "not", "<unk>"]]}


def test_the_fingerprint_follows_the_settings_and_not_use():
    posts = Dataset.from_dict({"text": POSTS, "body": POSTS})

    def fingerprint(function):
        return posts.map(function, batched=True)._fingerprint

    function = Preprocessor(vocabulary=WORDS)
    unused = fingerprint(function)
    assert fingerprint(function) == fingerprint(Preprocessor(vocabulary=WORDS[::-1])) == unused
    others = [
        Preprocessor("paper2", WORDS),
        Preprocessor("paper1", WORDS[1:]),
        Preprocessor("paper1", WORDS, "body"),
    ]
    assert unused not in map(fingerprint, others)


FRESH_PROCESS = """
import sys
from datasets.fingerprint import Hasher

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(event)

sys.addaudithook(refuse)
from olid_hf import Preprocessor

# Words that the counts lack, so that each is as good a correction as any other.
tied = Preprocessor("paper2", [f"qzxv{letter}" for letter in "abcdefgh"])
print(Hasher.hash(tied), *tied.tokenize("qzxvz"), *Preprocessor().tokenize("#thisisgreat"))
"""


def test_every_process_agrees_and_none_downloads_prints_or_warns(tmp_path):
    outputs = set()
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed, "HOME": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", FRESH_PROCESS], env=environment, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        outputs.add(done.stdout)
    (output,) = outputs
    assert output.split()[1:] == ["qzxva", "#", "this", "is", "great"]
    assert not list(tmp_path.iterdir())


def test_mistakes_name_their_fix():
    posts = Dataset.from_dict({"body": ["hello"]})
    with pytest.raises(ValueError, match=r"text_column=.*body"):
        posts.map(preprocess, batched=True)
    with pytest.raises(TypeError, match="batched=True"):
        posts.map(Preprocessor(text_column="body"))
    with pytest.raises(ValueError, match="paper1, paper2, plain"):
        Preprocessor("paper3")
