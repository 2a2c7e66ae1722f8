import subprocess
import sys
from random import Random

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from olid_hf.data.disguises import DISGUISES
from olid_hf.training.built_in.normalizer import tweet_normalizer


def saved(lowercase):
    """A tokenizer that has been through `tokenizer.json`, which must hold all of the work."""
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.normalizer = tweet_normalizer(lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return Tokenizer.from_str(tokenizer.to_str())


@pytest.fixture(scope="module")
def student():
    return saved(lowercase=True).normalizer.normalize_str


@pytest.fixture(scope="module")
def encoder():
    return saved(lowercase=False).normalizer.normalize_str


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("it’s “fine”, isn´t it", "it's \"fine\", isn't it"),
        ("wh\u200bat a cl\u00ado\u2060w\ufeffn\u3164", "what a clown"),
        ("whаt а сlοwn", "what a clown"),
        ("what a \u03f2lown, \u03f9laire", "what a clown, Claire"),
        ("𝐰𝐡𝐚𝐭 ⓐ ｃｌｏｗｎ", "what a clown"),
        ("ᴡʜᴀᴛ à c\u0336l\u0336ö\u0336wn", "what a clown"),
        (
            "see HTTPS://example.com/a?b=1 or www.example.org",
            "see example.com/a?b=1 or example.org",
        ),
        ('<img alt="big clown"> <a href="https://big.clown/a">hi</a>', "big clown big.clown/a hi"),
        ("[b]big[/B] cl[color=#ff0000]ow[/color]n[quote]hi[/quote]", "big clown hi"),
        ("c<q></q>l<zz>o<foo></foo>wn", "clown"),
        (
            "§4cl§co§awn &4&lClown ^1cl^2own \x1b[31mclown {FF0000}clown",
            "clown Clown clown clown clown",
        ),
        ("<:big_clown:123456789012> <@123456789012>", "big clown"),
        ("c\u2065l\U000e0041o\ue123w\ufff3n \u2065 \U000e0fff !", "clown !"),
        ("🇨 🇱 🇴 🇼 🇳   🇨🇱🇴🇼🇳", "clown clown"),
        ("&#65347;&#xFF4C;&#9438;&#119856;&#0110;&#32;&#8203;x", "clown x"),
        ("@USER @USER @USER hi", "@USER hi"),
        ('<p class="x">a <a href="https://a.b" rel="nofollow noopener">clown</a></p>', "a clown"),
        ("<B>cl</B>own<br/>cl**ow**n cl||own|| c*l*own cl_o_wn ~~clown~~", "clown " * 6),
        ("**you clown** `clown`", "you clown clown"),
        ("cl&#111;wn &#x63;&#108;&#79;wn &#122;oo cl&shy;own", "clown clown zoo clown"),
        ("c l o w n, c.l.o.w.n, c-l-o-w-n, c_l_o_w_n", "clown, clown, clown, clown"),
        ("wh4t a cl0wn, l0$3r, 1diot, cla$$", "what a clown, loser, idiot, class"),
        ("\u0600c\u0600l\u06ddo\u070fw\u08e2n cl\u0e34own", "clown clown"),
        *(
            (f"big {mark.join('clown')} {mark.join('act')}", "big clown act")
            for mark in "/:'+|~*!•"
        ),
        ("c / l / o / w / n or c. l. o. w. n", "clown or clown"),
        ("Y.ou b.ig cl.own, CL|OWN", "You big clown, CLOWN"),
        ("big c乚own", "big clown"),
        ("¿Qué años? ¡Straße!", "Que anos? Strasse!"),
        ("¢lown n€ck", "clown neck"),
        ("big_red_nose", "big red nose"),
        ("tea &amp;amp; cake &gt; &quot;toast&#34; isn&#x27;t", 'tea & cake > "toast" isn\'t'),
        ("  one\r\n\ttwo\u00a0\u2003three ", "one two three"),
        ("whyyyyy so cooooool!!!!!", "why so cool!!"),
        ("fine 👍🏾 ❤\ufe0f", "fine👍❤"),
    ],
)
def test_typing_makes_no_difference(student, encoder, typed, plain):
    assert student(typed) == student(plain)
    assert encoder(typed) == encoder(plain)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What A CLOWN", " what a clown"),
        ("the 21st of 365 costs $40", " the 21st of 365 costs $ 40"),
        ("Galaxy A55, clown7", " galaxy a55, clown7"),
        ("@ll my @$h", " all my ash"),
        ("@big @clown cl*wn c***n cl!wn", " @ big @ clown cl*wn c***n cl*wn"),
        ("https://example.com,big-clown", " example. com, big- clown"),
        ("[a](https://example.com),clown", " [ a example. com), clown"),
        ("<you clown> &lt;b&gt; [clown]", " < you clown> < b> [ clown]"),
        ('<b class="big clown">', ' < b class=" big clown'),
        ("you&me &chips §fool", " you& me & chips fool"),
        ("&#128405;", " \ufffd"),
        ("am I a clown", " am i a clown"),
        ("#BigClown🤡", " # bigclown 🤡"),
        ("the bookkeeper will pass the AAA", " the bookkeeper will pass the aaa"),
        ("awww.thanks", " aw. thanks"),
        ("你好", " 你好"),
        ("", ""),
    ],
)
def test_what_the_student_reads(student, text, expected):
    assert student(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What costs $40", "What costs $40"),
        ("#BigNASAFan iPhone", "# Big NASA Fan iPhone"),
        ("ok🖕🏽🇳🇿", "ok middle finger nz"),
        ("@BigClown", "@ Big Clown"),
    ],
)
def test_what_an_encoder_reads(encoder, text, expected):
    assert encoder(text) == expected


@pytest.mark.parametrize(
    "kind",
    [
        "capitals",
        "curly quotes",
        "HTML entities",
        "markup",
        "styled letters",
        "invisible characters",
    ],
)
def test_disguises_that_lose_nothing_are_wholly_undone(student, kind):
    post = '@USER the quick brown fox isn\'t "jumping" over lazy dogs & vets URL'
    disguised = {DISGUISES[kind](post, Random(seed)) for seed in range(50)}
    assert disguised != {post}
    assert set(map(student, disguised)) == {student(post)}


@pytest.mark.parametrize("text", ["Привет, как дела", "कैसे हैं", "Καλημέρα", "مرحبا", "안녕", "สวัสดี"])
def test_other_scripts_stay_intact(student, encoder, text):
    assert (student(text), encoder(text)) == (f" {text}", text)


def test_offsets_point_into_the_post_as_typed():
    post = "\u200b𝐛𝐢𝐠 &amp; CL0WN"
    spans = saved(lowercase=True).encode(post).offsets
    assert [post[start:end] for start, end in (spans[0], spans[-1])] == ["𝐛𝐢𝐠", "CL0WN"]


@pytest.mark.parametrize(
    ("unit", "expected"), [("a", " a"), ("<b>", ""), ("&#97;", " a"), (" ", ""), ("!", " !!")]
)
def test_an_endless_run_shrinks(student, unit, expected):
    assert student(unit * 20_000) == expected


def test_building_it_prints_nothing():
    code = (
        "from olid_hf.training.built_in.normalizer import tweet_normalizer; tweet_normalizer(True)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
