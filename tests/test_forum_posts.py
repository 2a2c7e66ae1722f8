"""The default model under `standard`, as a forum uses it. The sentences here are model-written."""

import pytest

from benchmarks import measures
from olid_hf import Classifier

OPENERS = ["Hi all.", "Morning everyone, hope you are well."]


@pytest.fixture(scope="module")
def classifier():
    return Classifier(policy="standard")


@pytest.fixture(scope="module")
def cases():
    return measures.read_cases("moderator")


def actions(classifier, posts):
    return [prediction.action for prediction in classifier.predict(posts)]


def test_it_reads_six_languages(classifier):
    assert sorted(classifier.languages) == ["de", "en", "es", "fr", "it", "pt"]


@pytest.mark.parametrize(
    ("language", "harmless", "abusive"),
    [
        ("es", "Mañana llevo la bici al taller del barrio", "eres un idiota y todos lo saben"),
        ("pt", "Amanhã levo a bicicleta à oficina do bairro", "você é um idiota e todos sabem"),
        ("fr", "Demain j'apporte le vélo à l'atelier du coin", "tu es un abruti et tu le sais"),
        ("de", "Morgen bringe ich das Fahrrad in die Werkstatt", "du bist ein Idiot, das weißt du"),
        ("it", "Domani porto la bici all'officina sotto casa", "sei un idiota e lo sanno tutti"),
    ],
)
def test_each_language_is_judged_and_not_merely_reviewed(classifier, language, harmless, abusive):
    mixed = f"I have one more thing to say: {abusive}"
    calm, *rude = classifier.predict([harmless, abusive, mixed], spans=True)
    assert (calm.action, calm.language, calm.english) == ("allow", language, False)
    for prediction in rude:
        assert (prediction.subtask_a, prediction.unread_language) == ("OFF", None)
        assert prediction.categories["insult"] > 0.5
        assert prediction.spans


@pytest.mark.parametrize(
    ("language", "floor"), [("es", 0.92), ("pt", 0.87), ("fr", 0.73), ("de", 0.82), ("it", 0.79)]
)
def test_it_holds_its_floor_on_held_out_posts(corpora_dir, classifier, language, floor):
    rows = measures.held_out_rows(language)[:200]
    assert measures.roc_auc(measures.scorer_of(classifier), rows, "OFF") >= floor


def test_a_greeting_does_not_change_a_long_posts_action(classifier, cases):
    posts = [case["text"] for case in cases if len(case["text"]) > 600]
    assert len(posts) >= 5
    for opener in OPENERS:
        assert actions(classifier, [f"{opener} {x}" for x in posts]) == actions(classifier, posts)


@pytest.mark.parametrize("insult", ["Idiot.", "Screw you."])
def test_a_short_insult_between_calm_sentences_is_held_and_marked(classifier, insult):
    before, after = " ".join(measures.EVERYDAY[:15]), " ".join(measures.EVERYDAY[15:30])
    (prediction,) = classifier.predict(f"{before} {insult} {after}", spans=True)
    assert prediction.action != "allow"
    assert prediction.spans
    assert all(
        len(before) < start < end <= len(before) + 1 + len(insult)
        for start, end in prediction.spans
    )


@pytest.mark.parametrize("mark", "/:'+|.")
def test_letters_parted_by_any_mark_are_read_as_their_word(classifier, mark):
    parted = f"you are a {mark.join('stupid')} {mark.join('moron')}"
    assert len({*actions(classifier, [parted, "you are a stupid moron"])}) == 1


@pytest.mark.parametrize("post", ["Galaxy A55", "Xiaomi 14 for sale"])
def test_a_products_name_is_not_taken_for_another_language(classifier, post):
    assert actions(classifier, [post]) == ["allow"]


@pytest.mark.parametrize(
    "post", ["You stupid cat, get off the keyboard", "Fuck cancer", "Fuck dementia"]
)
def test_abuse_of_no_person_is_not_removed(classifier, post):
    assert actions(classifier, [post]) != ["remove"]


@pytest.mark.parametrize("padding", ["@maria_lopez{} ", "#summer{} "])
def test_padding_with_no_sentences_does_not_excuse_an_insult(classifier, padding):
    padded = "".join(map(padding.format, range(150))) + "you are a clown"
    assert classifier.predict(padded)[0].subtask_a == "OFF"


def test_a_quoted_threat_is_reviewed(classifier, cases):
    posts = [case["text"] for case in cases if case["kind"] == "quoted threat"]
    posts.append('Please help, he wrote "I will kill you" and I am scared')
    assert actions(classifier, posts) == ["review", "review"]


def test_a_moderators_hard_cases(classifier, cases):
    found = actions(classifier, [case["text"] for case in cases])
    right = [(x != "allow") == case["harmful"] for x, case in zip(found, cases, strict=True)]
    assert sum(right) >= 30
    assert not [
        x for x, case in zip(found, cases, strict=True) if x == "remove" and not case["harmful"]
    ]
