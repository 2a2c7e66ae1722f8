import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from keyword_model import keyword_checkpoint, moderation_checkpoint

from benchmarks import policies
from olid_hf import Classifier, OlidError, Policy, Prediction
from olid_hf.heads import OLID, Head, Heads
from olid_hf.inference import policy as policy_module
from olid_hf.inference.policy import SHIPPED, Thresholds
from olid_hf.saving import read_json

GAME = Policy(
    Thresholds(0.6, 0.97),
    {"threat": Thresholds(0.3, 0.8)},
    tolerate=["profanity"],
    allow=["Idiot Creek", "vermin", "moby dick"],
    block=["dick", "vermin hunt", "🥕"],
    skip_quotes=True,
    skip_code=True,
    review_other_languages=True,
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return moderation_checkpoint(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def classifier(model):
    return Classifier(model, GAME)


@pytest.mark.parametrize(
    ("post", "action", "rule"),
    [
        ("a fine day", "allow", None),
        ("clowns", "review", "offensive"),
        ("idiot", "remove", "offensive"),
        ("damn good", "allow", "tolerate: profanity"),
        ("damn idiot", "remove", "offensive"),
        ("damn, I will stab you", "remove", "threat"),
        ("bonjour idiot", "review", "language"),
        (" ", "allow", None),
        ("see you at IDIOT creek", "allow", None),
        ("see you at Idiot Creek, idiot", "remove", "offensive"),
        ("Dick!", "remove", "block: dick"),
        ("Dickens", "allow", None),
        ("Moby-Dick", "allow", None),
        ("Moby Dick, you dick", "remove", "block: dick"),
        ("a vermin  hunt", "remove", "block: vermin hunt"),
        ("eat a🥕", "remove", "block: 🥕"),
        ("\ud83d dick", "remove", "block: dick"),
        ("> idiot dick\nplease stop", "allow", None),
        ("> idiot", "allow", "nothing left"),
        ("> hello\nidiot", "remove", "offensive"),
        ("[quote=a][quote]idiot[/quote] stab[/quote] no", "allow", None),
        ("<blockquote>hi</blockquote> idiot <blockquote>hi</blockquote>", "remove", "offensive"),
        ("[quote] idiot", "remove", "offensive"),
        ("```\nstab\n```\nor `stab` or <pre>stab</pre>", "allow", None),
        ("```\nx\n```\nidiot\n```\nx\n```", "remove", "offensive"),
        ("```\nidiot", "remove", "offensive"),
    ],
)
def test_a_post_gets_an_action_and_the_rule_that_decided(classifier, post, action, rule):
    [prediction] = classifier.predict([post])
    assert (prediction.action, prediction.rule) == (action, rule)


def test_without_a_policy_there_is_no_action_and_nothing_is_skipped_unasked(model):
    assert Classifier(model).predict("idiot")[0].action is None
    plain = Classifier(model, Policy(Thresholds(remove=0.9)))
    assert {p.action for p in plain.predict(["> idiot", "`idiot`", "bonjour idiot"])} == {"remove"}


def test_a_post_too_long_to_read_goes_to_review(classifier):
    with pytest.warns(UserWarning, match="no label"):
        [prediction] = classifier.predict(["a" * 100_001])
    assert (prediction.action, prediction.rule) == ("review", "too long")


def test_marks_follow_the_policy_and_keep_their_places(classifier):
    assert classifier.censor("Idiot Creek, idiot, dick") == "Idiot Creek, *****, ****"
    assert [(w.text, w.start) for w in classifier.explain("vermin idiot")] == [("idiot", 7)]


def test_lists_see_through_the_disguises_that_the_default_model_does():
    policy = Policy(block=["idiot", "1488", "@troll", "gold.example", "url"], allow=["ass"])
    classifier = Classifier(policy=policy)
    blocked = [
        "1d10t",
        "idiiiot",
        "ídіot",
        "id\u200biot",
        "1488",
        "@troll",
        "http://gold.example/a",
    ]
    assert {prediction.action for prediction in classifier.predict(blocked)} == {"remove"}
    others = ["idiotic", "25", "@friend", "https://other.example"]
    assert {prediction.action for prediction in classifier.predict(others)} == {"allow"}
    [disguised], [plain] = classifier.predict("ass\u200bhole"), Classifier().predict("asshole")
    assert disguised.scores == plain.scores


def test_it_pickles_and_threads_share_it(classifier):
    posts = ["Moby Dick", "dick", "clowns", "stab"] * 20
    copy = pickle.loads(pickle.dumps(classifier))
    with ThreadPoolExecutor(4) as pool:
        assert [answer for [answer] in pool.map(copy.predict, posts)] == classifier.predict(posts)


@pytest.mark.parametrize(
    "policy",
    [GAME, Policy(), Policy(categories={"off topic": {"review": 1}}, block=['"\\\n\x7f'] * 4)],
)
def test_a_policy_survives_its_file(policy, tmp_path):
    (tmp_path / "policy.toml").write_text(policy.to_toml(), encoding="utf-8")
    assert Policy.from_file(tmp_path / "policy.toml") == policy


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("alow = []", "'alow'"),
        ("_is_shipped = true", "'_is_shipped'"),
        ("[offensive]\nblock = []", "'block' under [offensive]"),
        ("[categories.threat]\nremove = 80", "categories.threat.remove is a probability"),
        ("[offensive]\nreview = nan", "offensive.review"),
        ("[offensive]\nreview = true", "offensive.review"),
        ("[offensive]\nreview = 0.9\nremove = 0.5", "above offensive.remove"),
        ("offensive = 0.5", "must be a table"),
        ("categories = ['threat']", "[categories.threat]"),
        ("block = 'idiot'", "block must be a list"),
        ("skip_code = 'no'", "skip_code must be true or false"),
        ("allow = ['A']\nblock = ['a']", "both allow and block"),
        ("allow = [", "not a TOML file"),
        ("block = ['...']", "'...', which has no word"),
        ("[categories.spam]\nreview = 0.5", "'spam', which this model lacks"),
        ("tolerate = ['swearing']", "'swearing', which this model lacks"),
    ],
)
def test_a_mistake_is_named(model, tmp_path, content, cause):
    (tmp_path / "policy.toml").write_text(content)
    with pytest.raises(OlidError, match=re.escape(cause)):
        Classifier(model, tmp_path / "policy.toml")


def test_a_missing_file_is_answered_with_the_shipped_names():
    with pytest.raises(OlidError, match="strict, standard, relaxed"):
        Policy.from_file("lenient")


def test_it_acts_on_a_category_of_the_users_own():
    heads = Heads([*OLID, Head("own", ("spam",), exclusive=False)])
    policy = Policy(categories={"spam": Thresholds(remove=0.7)}).for_model(heads)
    assert policy.decide(Prediction(categories={"spam": 0.7})) == ("remove", "spam")


def test_only_a_shipped_policy_drops_what_a_model_cannot_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(policy_module, "SHIPPED_FOLDER", tmp_path)
    (tmp_path / "strict.toml").write_text(GAME.to_toml(), encoding="utf-8")
    model = keyword_checkpoint(tmp_path / "model")
    assert Classifier(model, "strict").predict("idiot")[0].action == "remove"
    with pytest.raises(OlidError, match="'threat'"):
        Classifier(model, tmp_path / "strict.toml")
    with pytest.raises(OlidError, match="review_other_languages"):
        Classifier(model, Policy(review_other_languages=True))
    with pytest.raises(OlidError, match="no level A"):
        Policy.from_file("strict").for_model(Heads([OLID.named("b")]))


def test_the_shipped_policies_and_their_tables_are_the_recorded_ones():
    record = read_json(policies.RECORD)
    for name in SHIPPED:
        assert Policy.from_file(name) == policies.recorded_policy(record, name)
    assert policies.manual_page(record) == policies.PAGE.read_text(encoding="utf-8")


def test_thresholds_are_chosen_by_harmless_posts_and_never_fall_to_a_faint_score():
    harmless = [
        Prediction(scores={"OFF": n / 1000}, categories={"threat": 0.001, "profanity": 0.001})
        for n in range(1000)
    ]
    assert policies.choose(harmless, policies.AIMS["standard"]) == Policy(
        Thresholds(0.92, 0.99),
        {"threat": Thresholds(0.25, 0.7), "profanity": Thresholds(0.25)},
        tolerate=["profanity"],
    )


def test_the_manuals_example_is_a_policy(model, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/policy.md").read_text(encoding="utf-8")
    (tmp_path / "policy.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.S)[1])
    answers = Classifier(model, tmp_path / "policy.toml").predict(["damn", "stab"])
    assert [answer.action for answer in answers] == ["allow", "remove"]
