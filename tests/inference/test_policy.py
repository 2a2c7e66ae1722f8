import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from keyword_model import keyword_checkpoint, moderation_checkpoint

from benchmarks import policies
from benchmarks.pages import RECORDS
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
    review=["casino", "creek"],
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
        ("спасибо idiot", "review", "language"),
        ("спасибо", "review", "language"),
        ("спасибо dick", "remove", "block: dick"),
        (" ", "allow", None),
        ("my CASINO", "review", "review: casino"),
        ("casino clowns", "review", "review: casino"),
        ("спасибо casino", "review", "review: casino"),
        ("casino idiot", "remove", "offensive"),
        ("casino dick", "remove", "block: dick"),
        ("we saw vermin", "allow", None),
        ("see you at IDIOT creek", "review", "allow: Idiot Creek"),
        ("so hopeless", "review", "self_harm"),
        ("hopeless, I will stab myself", "review", "self_harm"),
        ("damn, so hopeless", "review", "self_harm"),
        ("idiot. I am hopeless", "review", "self_harm"),
        ("спасибо hopeless", "review", "self_harm"),
        ("a hopeless dick", "review", "block: dick"),
        ("see you at Idiot Creek, idiot", "remove", "offensive"),
        ("Dick!", "remove", "block: dick"),
        ("Dickens", "allow", None),
        ("Moby-Dick", "allow", None),
        ("Moby Dick, you dick", "remove", "block: dick"),
        ("a vermin  hunt", "remove", "block: vermin hunt"),
        ("eat a🥕", "remove", "block: 🥕"),
        ("\ud83d dick", "remove", "block: dick"),
        ("> idiot\nplease stop", "allow", None),
        ("> idiot dick\nplease stop", "remove", "block: dick"),
        ("try `casino` here", "review", "review: casino"),
        ("> Moby Dick\nis long", "allow", None),
        ("> idiot\nwe saw vermin", "allow", None),
        (">so hopeless\nanyway", "review", "self_harm"),
        (">so hopeless\nwe saw vermin, dick", "review", "block: dick"),
        ("> idiot", "remove", "offensive"),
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
    assert {p.action for p in plain.predict(["> idiot\nno", "a `idiot`"])} == {"remove"}


def test_a_classifier_without_a_policy_does_not_import_pydantic(model):
    script = "import sys, olid_hf; olid_hf.Classifier(sys.argv[1]).predict('a'); "
    script += "print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, model], text=True) == "False\n"


def test_a_post_in_another_language_is_never_called_calm(model):
    classifier = Classifier(model)
    calm, rude, disclosure = classifier.predict(["спасибо", "спасибо idiot", "спасибо hopeless"])
    assert calm == Prediction(
        skipped="language", english=False, language="ru", unread_language="ru"
    )
    assert (rude.subtask_a, rude.skipped, rude.english) == ("OFF", None, False)
    assert (disclosure.skipped, round(disclosure.categories["self_harm"])) == (None, 1)
    assert classifier.predict("спасибо idiot", threshold=0.99)[0].skipped == "language"
    assert classifier.predict("спасибо", any_language=True)[0].subtask_a == "NOT"


def test_a_policy_may_leave_other_languages_to_their_scores(model):
    classifier = Classifier(model, Policy(Thresholds(0.2, 0.9), review_other_languages=False))
    answers = classifier.predict(["спасибо", "спасибо meh", "спасибо idiot"], threshold=0.99)
    assert [(one.skipped, one.action) for one in answers] == [
        ("language", "allow"),
        (None, "review"),
        (None, "remove"),
    ]


@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_policies_show_a_moderator_what_the_model_cannot_settle(model, name):
    posts = ["hopeless", "hopeless stab", "hopeless damn", "hopeless idiot vermin", "спасибо"]
    verdicts = [(one.action, one.rule) for one in Classifier(model, name).predict(posts)]
    assert verdicts == [*[("review", "self_harm")] * 4, ("review", "language")]


def test_a_policy_that_ignores_self_harm_neither_removes_it_nor_lets_it_excuse_abuse(model):
    rules = {"self_harm": Thresholds(), "threat": Thresholds(remove=0.8)}
    policy = Policy(Thresholds(0.5), rules, tolerate=["self_harm", "profanity"])
    posts = ["hopeless", "hopeless damn", "hopeless stab", "hopeless clowns"]
    actions = [one.action for one in Classifier(model, policy).predict(posts)]
    assert actions == ["allow", "allow", "review", "review"]
    no_category = Prediction(scores={"OFF": 0.9}, categories={"self_harm": 0.9})
    assert policy.decide(no_category) == ("review", "offensive")


def test_an_allowed_word_hides_neither_a_threat_nor_a_disclosure(model):
    policy = Policy(Thresholds(0.5, 0.9), allow=["stab", "hopeless", "clowns"])
    classifier = Classifier(model, policy)
    answers = classifier.predict(["stab yourself", "hi", "stab", "hopeless idiot", "two clowns"])
    assert [(one.action, one.rule) for one in answers] == [
        ("review", "allow: stab"),
        ("allow", None),
        ("review", "allow: stab"),
        ("review", "self_harm"),
        ("allow", None),
    ]
    assert answers[0].scores == answers[1].scores
    assert [classifier.censor(x) for x in ("stab him", "two clowns")] == ["**** him", "two clowns"]


def test_predictions_can_be_judged_again_under_other_thresholds(model, classifier):
    posts = ["casino idiot", "Idiot Creek", "we saw vermin", "dick", "спасибо", "hopeless", "idiot"]
    for thresholds in (Thresholds(), Thresholds(0.1, 0.2)):
        moved = replace(GAME, offensive=thresholds)
        expected = [(one.action, one.rule) for one in Classifier(model, moved).predict(posts)]
        assert [moved.decide(one) for one in classifier.predict(posts)] == expected


@pytest.mark.parametrize(
    "post",
    [
        *(f"{start} idiot\nok" for start in (">:(", ">_<", ">w<", ">>4711", ">= 3", "&gt;.&lt;")),
        *(f"> hi{gap}idiot" for gap in ("\r", "<br>", "<BR />", "</p><p>", "\u2028", "&#10;")),
        *(f"> idiot\n{rest}" for rest in ("", "...", "\u200b", "\u3164", "@sam", "<p>&nbsp;</p>")),
        "`idiot`",
        "[quote]idiot[/quote]",
        "we`re sure that you`re an idiot, aren`t you",
        "it`s ` an idiot ` here",
        "so \\`idiot\\` here",
        "so [quote]idiot</blockquote>",
        "so [code of conduct] idiot [/code]",
        "so `[quote]` idiot `[/quote]`",
        "~~~hello~~~\nidiot\n~~~bye~~~",
        "so\n```\nidiot\n~~~",
    ],
)
def test_what_only_looks_like_a_quotation_or_code_is_read(classifier, post):
    assert classifier.predict([post])[0].action == "remove"


@pytest.mark.parametrize(
    "post",
    [
        ">idiot\nwhy say that",
        "> > idiot\r\nwhy say that",
        "<p>&gt; idiot</p><p>why say that</p>",
        '[quote author="sam"]idiot[/quote] why say that',
        "call (`stab`) or ``stab``, please",
        "try\n~~~python\nstab\n~~~",
        "try ```stab```",
    ],
)
def test_real_quotations_and_code_are_skipped(classifier, post):
    assert classifier.predict([post])[0].action == "allow"


def test_a_post_too_long_to_read_goes_to_review(classifier):
    with pytest.warns(UserWarning, match="no label"):
        [prediction] = classifier.predict(["a" * 100_001])
    assert (prediction.action, prediction.rule) == ("review", "too long")


def test_marks_follow_the_policy_and_keep_their_places(classifier):
    assert classifier.censor("Idiot Creek, idiot, dick") == "Idiot Creek, *****, ****"
    assert classifier.censor("my casino") == "my ******"
    assert [(w.text, w.start) for w in classifier.explain("vermin idiot")] == [("idiot", 7)]


def test_it_pickles_and_threads_share_it(classifier):
    posts = ["Moby Dick", "dick", "casino", "clowns", "stab"] * 20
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
        ("_shipped_rules = []", "'_shipped_rules'"),
        ("", "It has no rule"),
        ("# To do.\nallow = []\n[offensive]\n[categories.threat]", "It has no rule"),
        ("[offensive]\nremov = 1", "'remov' under [offensive]"),
        ("[offensive]\nblock = []", "block stands under [offensive]"),
        ("[categories.threat]\nreview = ['a']", "review stands under [categories.threat]"),
        ("[categories]\nskip_code = true", "Move it to the top"),
        ("review = 0.5", "Put it under [offensive]"),
        ("[categories]\nremove = 0.5", "or [categories.NAME]"),
        ("remove = ['a']", "use block"),
        ("[threat]\nremove = 0.5", "under [categories.threat]"),
        ("[offensive.threat]\nremove = 0.5", "under [categories.threat]"),
        ("[categories]\nthreat = 0.5", "categories.threat must be a table"),
        ("[categories.offensive]\nremove = 0.5", "Level A's table is [offensive]"),
        pytest.param(f"allow = {'[' * 5000}{']' * 5000}", "nested too deeply", id="lists"),
        pytest.param(f"[skip_code{'.a' * 900}]", "true or false", id="tables"),
        pytest.param(f"[offensive]\nreview = {'1' * 5000}", "not a TOML file", id="digits"),
        ("review = ['A']\nblock = ['a']", "both review and block"),
        ("review = [1]", "review must be a list"),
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
        ("block = [' ']", "' ', which has no word"),
        ("[categories.spam]\nreview = 0.5", "'spam', which this model lacks"),
        ("tolerate = ['swearing']", "'swearing', which this model lacks"),
    ],
)
def test_a_mistake_is_named(model, tmp_path, content, cause):
    (tmp_path / "policy.toml").write_text(content)
    with pytest.raises(OlidError, match=re.escape(cause)):
        Classifier(model, tmp_path / "policy.toml")


def test_a_released_policy_file_opens_whole(model):
    policy = Policy.from_file(Path(__file__).parents[1] / "frozen/policies/0.2.0.toml")
    assert policy == Policy(
        Thresholds(0.52, 0.95),
        {"insult": Thresholds(0.68, 0.93), "profanity": Thresholds(0.25)}
        | dict.fromkeys(("threat", "identity_attack", "sexual"), Thresholds(0.25, 0.7)),
        ["profanity"],
        ["Idiot Creek"],
        ["cheap-gold.example", "uninstall life"],
        skip_quotes=True,
        review_other_languages=False,
    )
    posts = ["stab", "damn", "see cheap-gold.example/now", "> idiot\nno", "hopeless stab"]
    actions = [one.action for one in Classifier(model, policy).predict(posts)]
    assert actions == ["remove", "review", "remove", "allow", "review"]


@pytest.mark.parametrize(
    ("tables", "actions"),
    [("", ["remove", "remove", "review"]), ("[offensive]", ["remove", "allow", "allow"])],
)
def test_a_policy_without_thresholds_takes_standards_unless_it_has_an_empty_table(
    model, tmp_path, tables, actions
):
    (tmp_path / "policy.toml").write_text(f"block = ['casino']\n{tables}")
    answers = Classifier(model, tmp_path / "policy.toml").predict(["casino", "idiot", "damn"])
    assert [one.action for one in answers] == actions


def test_borrowed_thresholds_yield_to_what_is_given_and_suit_any_model():
    policy = Policy(block=["casino"], tolerate=[])
    assert policy == replace(Policy.from_file("standard"), block=["casino"], tolerate=[])
    assert Policy(offensive={}).categories == {}
    assert policy.for_model(Heads([OLID.named("b")])).offensive == Thresholds()


@pytest.mark.parametrize(
    ("category", "untargeted"),
    [
        *((name, "review") for name in ("OFF", "insult", "threat", "identity_attack")),
        *((name, "remove") for name in ("profanity", "sexual", "spam")),
    ],
)
def test_an_attack_is_removed_only_if_it_has_a_target(category, untargeted):
    released = Policy({"remove": 0.9}, {category: {"remove": 0.9}})
    policy = replace(released, remove_needs_target=True)

    def action(policy, **level_b):
        scores, categories = ({"OFF": 1}, {}) if category == "OFF" else ({}, {category: 1})
        return policy.decide(Prediction(scores=scores | level_b, categories=categories)).action

    assert action(policy, TIN=0.4) == untargeted
    assert action(policy, TIN=0.5) == action(policy) == action(released, TIN=0.4) == "remove"
    assert all(Policy.from_file(name).remove_needs_target for name in SHIPPED)


def test_tolerated_swearing_does_not_turn_a_mild_insult_into_a_removal():
    released = Policy({"remove": 0.9}, {"insult": {"remove": 0.9}}, tolerate=["profanity"])
    policy = replace(released, remove_needs_target=True)

    def action(policy, **categories):
        return policy.decide(Prediction(scores={"OFF": 1, "TIN": 1}, categories=categories)).action

    assert action(policy, profanity=1, insult=0.6) == "review"
    assert action(policy, profanity=1, insult=0.95) == action(policy, insult=0.6) == "remove"
    assert action(released, profanity=1, insult=0.6) == "remove"


def test_a_threshold_may_be_any_kind_of_number():
    assert Policy({"review": np.float32(0.5), "remove": 1}).offensive == Thresholds(0.5, 1.0)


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
    with pytest.raises(OlidError, match="no level A"):
        Policy.from_file("strict").for_model(Heads([OLID.named("b")]))


def test_the_shipped_policies_are_the_recorded_ones():
    record = read_json(RECORDS / "default" / "policies.json")
    for name in SHIPPED:
        assert Policy.from_file(name) == policies.recorded_policy(record, name)


def harmless_posts(count, worst=1.0):
    """Their threat scores are high where their OFF scores are low."""
    faint = {"profanity": 0.001, "self_harm": 0.001}
    return [
        Prediction(scores={"OFF": x}, categories={"threat": worst - x} | faint)
        for x in np.arange(count) * worst / count
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_standard_removes_few_of_each_group_by_all_its_rules_and_reviews_the_doubtful(order):
    calm, chat = harmless_posts(3000, worst=0.1), harmless_posts(2000)
    policy = policies.choose([calm, chat][::order], policies.AIMS["standard"])
    assert 0 < sum(policy.decide(post).action == "remove" for post in chat) < 0.005 * len(chat)
    assert policy.offensive.review == 0.5
    assert policy.categories["self_harm"] == policy.categories["profanity"] == Thresholds(0.25)


def test_no_calm_document_is_removed_though_short_posts_outnumber_them():
    short, [document] = harmless_posts(2000, worst=0.1), harmless_posts(1, worst=0.9)
    standard = policies.AIMS["standard"]
    assert policies.choose([short], standard).decide(document).action == "remove"
    assert policies.choose([short], standard, [document]).decide(document).action == "review"


def test_no_shipped_threshold_falls_to_a_faint_score():
    policy = policies.choose([harmless_posts(2000, worst=0.1)], policies.AIMS["standard"])
    assert policy.offensive == policy.categories["threat"] == Thresholds(0.25, 0.7)
    with pytest.raises(SystemExit, match="Too few"):
        policies.choose([harmless_posts(100)], policies.AIMS["standard"])


def test_the_record_shows_that_standard_keeps_its_promise():
    record = read_json(RECORDS / "default" / "policies.json")
    for group in ("harmless", "harmless game chat"):
        removed = record["policies"]["standard"]["actions"][group].get("remove", 0)
        assert removed < 0.005 * record["posts"][group]


def test_the_benchmark_records_what_each_group_gets(model):
    calm = [{"text": "hi", "corpus": "toy"}] * 1500
    rude = [{"text": "stab", "corpus": "toy", "probabilities": {"threat": 1}}] * 40
    chat = [*calm, {"text": "спасибо", "corpus": "chat"}]
    sample = {"harmless": calm, "harmless game chat": chat, "offensive": rude}
    record = policies.measure(str(model), sample)
    actions = record["policies"]["standard"]["actions"]
    assert actions["harmless game chat"] == {"allow": 1500, "review": 1}
    assert actions["offensive"] == actions["threat"] == {"remove": 40}
    assert policies.recorded_policy(record, "relaxed").categories["self_harm"] == Thresholds(0.25)


def test_the_manuals_example_is_a_policy(model, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/policy.md").read_text(encoding="utf-8")
    (tmp_path / "policy.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.S)[1])
    answers = Classifier(model, tmp_path / "policy.toml").predict(["damn", "stab"])
    assert [answer.action for answer in answers] == ["allow", "remove"]
