"""The networks against the papers' equations, written again in NumPy for one unpadded post."""

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from tiny import WORDS, tiny_model, tiny_tokenizer

POSTS = ["you 😍 are a stupid 🖕 idiot 😍 and so very so very so very so very so", "a lovely day"]


def noisy(name):
    """A model and its weights. Biases and peepholes start at zero, which would hide their use."""
    model = tiny_model(name).double().requires_grad_(False)
    for parameter in model.parameters():
        parameter += 0.3 * torch.randn_like(parameter)
    return model, {key: value.numpy() for key, value in model.state_dict().items()}


def check(name, reference):
    """The model, on a padded batch, gives what `reference` does for each post alone."""
    model, weights = noisy(name)
    inputs = tiny_tokenizer(name)(POSTS, padding=True, return_tensors="pt")
    output = model(**inputs, output_attentions=True)
    for row, length in enumerate(inputs.pop("attention_mask").sum(1)):
        logits, attentions = reference(weights, *(x[row, :length].numpy() for x in inputs.values()))
        np.testing.assert_allclose(output.level_logits[row], logits, atol=1e-9)
        for found, expected in zip(output.attentions or (), attentions, strict=True):
            np.testing.assert_allclose(found[row, :length], expected, atol=1e-9)
            assert not found[row, length:].any()


def linear(w, name, x):
    return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)


def lstm(w, name, inputs):
    if f"{name}.peepholes" in w:
        from_input = linear(w, f"{name}.input", inputs)
        u, v = w[f"{name}.recurrent.weight"], w[f"{name}.peepholes"]
    else:
        bias = w[f"{name}.bias_ih_l0"] + w[f"{name}.bias_hh_l0"]
        from_input = inputs @ w[f"{name}.weight_ih_l0"].T + bias
        u, v = w[f"{name}.weight_hh_l0"], np.zeros(3)
    h = c = np.zeros(u.shape[1])
    states = []
    for x in from_input:
        i, f, candidate, o = np.split(x + u @ h, 4)
        c = expit(f + v[1] * c) * c + expit(i + v[0] * c) * np.tanh(candidate)
        h = expit(o + v[2] * c) * np.tanh(c)
        states.append(h)
    return np.array(states)


def bilstm(w, name, inputs):
    backwards = lstm(w, f"{name}.backwards", inputs[::-1])[::-1]
    return np.hstack([lstm(w, f"{name}.forwards", inputs), backwards])


def two_layers(w, name, inputs):
    first = bilstm(w, f"{name}.layers.0", inputs)
    return first, bilstm(w, f"{name}.layers.1", first)


def final(states):
    forwards, backwards = np.hsplit(states, 2)
    return np.hstack([forwards[-1], backwards[0]])


def attend(w, name, states, among=slice(None)):
    scores = np.tanh(linear(w, f"{name}.projection", states))
    if f"{name}.query.weight" in w:
        scores = linear(w, f"{name}.query", scores)
    weights = np.zeros(len(states))
    if len(states[among]):
        weights[among] = softmax(scores[among, 0])
    return weights @ states, weights


def embed(w, ids):
    return 6 * w["embeddings.weight"][ids]


def places(ids, *words):
    return [place for place, index in enumerate(ids) if WORDS[index] in words]


def distance_ids(length, listed, reach=8):
    """Between two listed words that are as near, a token counts from the earlier."""
    nearest = [min((t - p for p in listed), key=abs, default=np.inf) for t in range(length)]
    return [reach + d if abs(d) <= reach else 2 * reach + 1 for d in nearest]


@pytest.mark.parametrize(
    "name", ["double-attention", "peephole", "lexicon-attention", "lexicon-position"]
)
def test_paper_1(name):
    def reference(w, ids):
        inputs = vectors = embed(w, ids)
        listed = places(ids, "stupid", "idiot")
        if name == "lexicon-position":
            inputs = np.hstack([vectors, w["positions.weight"][distance_ids(len(ids), listed)]])
        states = np.hstack(two_layers(w, "bilstm", inputs))
        pooled = [
            attend(w, "word_attention", states),
            attend(w, "emoji_attention", vectors, places(ids, "😍", "🖕")),
        ]
        if name == "lexicon-attention":
            pooled.append(attend(w, "lexicon_attention", states, listed))
        summaries, attentions = zip(*pooled, strict=True)
        return linear(w, "head", np.hstack(summaries)), attentions

    check(name, reference)


def test_distance_to_the_lexicon_is_signed_and_has_a_reach():
    model = tiny_model("lexicon-position")
    model.config.lexicon_reach = 2
    listed = torch.tensor([[0, 0, 0, 1, 0, 0, 0, 1, 0], [0] * 9]).bool()
    far = 3
    assert (model.distance_ids(listed) - 2).tolist() == [
        [far, -2, -1, 0, 1, 2, -1, 0, 1],
        [far] * 9,
    ]


def test_paper_2_level_a():
    def reference(w, ids):
        vectors, maps = embed(w, ids), []
        for index, width in enumerate((2, 3, 4)):
            padded = np.pad(vectors, ((0, width - 1), (0, 0)))
            windows = np.lib.stride_tricks.sliding_window_view(padded, width, axis=0)
            kernel, bias = (w[f"convolutions.{index}.{part}"] for part in ("weight", "bias"))
            maps.append(np.einsum("tew,few->tf", windows, kernel) + bias)
        features = np.hstack(maps).clip(min=0)
        pairs = [features[start : start + 2] for start in range(0, len(ids), 2)]
        states = bilstm(w, "bilstm.layers.0", np.array([pair.max(0) for pair in pairs]))
        summary, weights = attend(w, "attention", states)
        sizes = [len(pair) for pair in pairs]
        return linear(w, "head", summary), [np.repeat(weights / sizes, sizes)]

    check("cnn-bilstm", reference)


def test_paper_2_level_b():
    def reference(w, ids, tags):
        _, words = two_layers(w, "word_bilstm", embed(w, ids))
        tagged = bilstm(w, "tag_bilstm.layers.0", w["tag_embeddings.weight"][tags])
        return linear(w, "head", np.hstack([final(words), final(tagged)])), []

    check("bilstm-pos", reference)


def test_paper_2_level_c():
    def reference(w, ids):
        return linear(w, "head", final(two_layers(w, "bilstm", embed(w, ids))[1])), []

    check("stacked-bilstm", reference)


def test_paper_2_level_c_reads_forty_tokens():
    model, tokenizer = tiny_model("stacked-bilstm"), tiny_tokenizer("stacked-bilstm")

    def last_word_counts(length):
        posts = ["so " * (length - 1) + word for word in ("lovely", "stupid")]
        return not torch.allclose(*model(**tokenizer(posts, return_tensors="pt")).logits)

    assert last_word_counts(40)
    assert not last_word_counts(41)


def test_the_windowed_network():
    def reference(w, ids):
        states = w["embeddings.weight"][ids]
        for depth, reach in enumerate((1, 2)):
            padded = np.pad(states, ((reach, reach), (0, 0)))
            around = np.hstack([padded[: -2 * reach], states, padded[2 * reach :]])
            found = linear(w, f"convolutions.{depth}", around).clip(min=0)
            states = states + found if depth else found
        gates = expit(linear(w, "attention.projection", states))

        def judge(start):
            inside, gate = states[start : start + 8], gates[start : start + 8]
            pooled = np.hstack([(inside * gate).sum(0) / (gate.sum() + 1e-3), inside.max(0)])
            return linear(w, "head", linear(w, "hidden", pooled).clip(min=0))

        # Eight tokens every two, until a window has reached the end.
        windows = np.array([judge(start) for start in range(0, max(len(ids) - 6, 1), 2)])
        discount = np.clip(np.log(len(windows) / 2), 0, 2.5)
        levels = windows[(windows[:, 1] - windows[:, 0]).argmax(), :7] - discount * np.eye(7)[1]
        categories, english = windows[:, 7:13].max(0) - discount, windows[:, 13].mean()
        return np.hstack([levels, categories, english]), [gates[:, 0] / gates.sum()]

    check("windowed", reference)


def test_probabilities_as_labels_count_only_where_they_are_known():
    model, _ = noisy("windowed")
    inputs = tiny_tokenizer("windowed")(POSTS, padding=True, return_tensors="pt")
    logits = model(**inputs).level_logits.numpy()
    a, p = softmax(logits[:, :2], -1), expit(logits)
    level_a, threat = -np.log(a[0]) @ [0.2, 0.8], -np.log([p[1, 9], 1 - p[1, 9]]) @ [0.3, 0.7]
    targets = torch.full(logits.shape, torch.nan)
    targets[0, :2], targets[1, 9] = torch.tensor([0.2, 0.8]), 0.3

    def loss(labels):
        return 2 * model(**inputs, labels=labels).loss.item()

    assert loss(targets) == pytest.approx(level_a + threat)
    assert loss(targets[:, :2]) == pytest.approx(level_a)
    model.config.show_level("categories")
    assert loss(targets[:, 7:13]) == pytest.approx(threat)
    assert loss(torch.zeros(2, 6, dtype=torch.long)) == pytest.approx(-np.log(1 - p[:, 7:13]).sum())


def test_each_level_adds_to_the_loss_only_where_it_applies():
    model, _ = noisy("hierarchical")
    inputs = tiny_tokenizer("hierarchical")(POSTS, padding=True, return_tensors="pt")
    output = model(**inputs, labels=torch.tensor([[1, 1, -100], [0, -100, -100]]))
    a, b, _ = (softmax(level, -1) for level in np.hsplit(output.level_logits.numpy(), [2, 4]))
    assert output.loss.item() == pytest.approx(-np.log([a[0, 1], b[0, 1], a[1, 0]]).sum() / 2)
