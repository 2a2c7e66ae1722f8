from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import tiny_checkpoint, tiny_model, tiny_tokenizer

import olid_hf
from olid_hf import OlidError

MODEL, TOKENIZER = tiny_model("double-attention"), tiny_tokenizer("double-attention")


def test_weights_point_at_the_characters_as_typed(tmp_path):
    post = "@Ann You’re #SoStupid &amp; 12 😍🖕🏽"
    found = olid_hf.attention(post, tiny_checkpoint("ensemble", tmp_path))
    typed = ["@Ann", "You", "’re", "#", "So", "Stupid", "&amp;", "12", "😍", "🖕🏽"]
    assert [post[word.start : word.end] for word in found.words] == typed
    assert [post[one.start : one.end] for one in found.emoji] == ["😍", "🖕🏽"]
    for weights in (found.words, found.emoji):
        assert sum(one.weight for one in weights) == pytest.approx(1, abs=1e-5)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(post=st.text() | st.text("aIdiot n's’#@&;1\u200b\u200d\ufe0f\u0301👩😍🏽"))
def test_any_post_gives_the_networks_own_tokens_in_order(post):
    words = olid_hf.attention(post, MODEL, TOKENIZER).words
    tokens = TOKENIZER.tokenize(post)[: TOKENIZER.model_max_length]
    assert ([word.token for word in words] or ["<unk>"]) == tokens
    assert all(0 <= word.start < word.end <= len(post) for word in words)
    assert sorted(word.start for word in words) == [word.start for word in words]


def test_the_picture_has_a_bar_for_each_weight_and_a_post_stays_text(tmp_path):
    found = olid_hf.attention("<script>idiot 😍", MODEL, TOKENIZER)
    found.draw(tmp_path / "attention.svg")
    tags = [part.tag.split("}")[1] for part in ElementTree.parse(tmp_path / "attention.svg").iter()]
    assert set(tags) == {"svg", "rect", "text"}
    assert tags.count("rect") == 1 + len(found.words) + len(found.emoji)


def test_another_network_is_pointed_to_explain():
    with pytest.raises(OlidError, match="explain"):
        olid_hf.attention("a post", tiny_model("student"), tiny_tokenizer("student"))
