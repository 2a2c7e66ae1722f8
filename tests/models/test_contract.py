"""What holds for every architecture."""

import json
import pickle

import pytest
import torch
from tiny import ARCHITECTURES, TEXTS, tiny_checkpoint, tiny_model, tiny_tokenizer
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    pipeline,
)

from olid_hf.heads import CATEGORIES
from olid_hf.models.base import OlidPreTrainedModel

OURS = [name for name in ARCHITECTURES if name != "bert"]
every_architecture = pytest.mark.parametrize("name", ARCHITECTURES)
our_architectures = pytest.mark.parametrize("name", OURS)
close = torch.testing.assert_close


def batch(name, texts=TEXTS, **options):
    return tiny_tokenizer(name)(texts, **{"padding": True, "return_tensors": "pt"} | options)


@every_architecture
def test_saved_and_loaded_twice_with_equal_outputs(name, tmp_path):
    expected = tiny_model(name)(**batch(name)).logits
    folder = tiny_checkpoint(name, tmp_path / "first")
    for copy in ("second", "third"):
        model = AutoModelForSequenceClassification.from_pretrained(folder)
        tokenizer = AutoTokenizer.from_pretrained(folder)
        close(model(**tokenizer(TEXTS, padding=True, return_tensors="pt")).logits, expected)
        folder = tmp_path / copy
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)


@our_architectures
def test_auto_model_keeps_what_is_frozen_frozen(name, tmp_path):
    def frozen(model):
        return [key for key, weight in model.named_parameters() if not weight.requires_grad]

    loaded = AutoModel.from_pretrained(tiny_checkpoint(name, tmp_path))
    assert type(loaded) is type(tiny_model(name))
    assert frozen(loaded) == frozen(tiny_model(name))


@every_architecture
def test_pipeline_gives_the_models_answer_and_survives_a_long_post(name, tmp_path):
    classify = pipeline("text-classification", model=str(tiny_checkpoint(name, tmp_path)))
    model = tiny_model(name)
    scores, classes = model(**batch(name)).logits.softmax(-1).max(-1)
    answers = classify(TEXTS, batch_size=3)
    assert [a["label"] for a in answers] == [model.config.id2label[c] for c in classes.tolist()]
    assert [a["score"] for a in answers] == pytest.approx(scores.tolist(), abs=1e-5)
    assert classify("a ! 😍" * 600)[0]["label"] in model.config.id2label.values()


@every_architecture
def test_same_result_alone_in_a_batch_and_under_any_padding(name):
    model = tiny_model(name)
    alone = torch.cat([model(**batch(name, [text])).logits for text in TEXTS])
    close(model(**batch(name)).logits, alone)
    close(model(**batch(name, padding="max_length", max_length=45)).logits, alone)
    if name != "bert":
        close(model(**batch(name, padding_side="left")).logits, alone)


@our_architectures
def test_gradient_reaches_every_trainable_parameter(name):
    model = tiny_model(name)
    labels = (
        torch.tensor([0, 1, 1, 0]).unsqueeze(1).expand(-1, len(model.config.head_list.exclusive))
    )
    texts = [*TEXTS[:3], "stupid 😍 idiot 🖕 you"]
    output = model(**batch(name, texts), labels=labels)
    # Words are marked by a loss of the trainer's, not of the model's.
    (output.loss + output.get("token_logits", torch.zeros(1)).sum()).backward()
    unreached = [
        key
        for key, weight in model.named_parameters()
        # Softmax ignores a constant added to all keys.
        if weight.requires_grad and not key.endswith("key.bias") and not weight.grad.any()
    ]
    assert unreached == []


@our_architectures
def test_every_parameter_is_initialised(name):
    model = tiny_model(name)
    with torch.device("meta"):
        blank = type(model)(model.config)
    blank.to_empty(device="cpu")
    for tensor in blank.state_dict().values():
        tensor.fill_(torch.nan)
    blank.init_weights()
    assert [key for key, tensor in blank.state_dict().items() if tensor.isnan().any()] == []


@every_architecture
def test_tuple_and_dict_outputs_agree(name):
    model, inputs = tiny_model(name), dict(batch(name), labels=torch.tensor([0, 1, 1, 0]))
    close(model(**inputs, return_dict=False), model(**inputs).to_tuple())


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    "name", [name for name in OURS if name not in ("stacked-bilstm", "bilstm-pos", "bert-ensemble")]
)
def test_attention_sums_to_one_over_real_tokens(name, side):
    inputs = batch(name, padding_side=side)
    weights = tiny_model(name)(**inputs, output_attentions=True).attentions[0]
    close((weights * inputs["attention_mask"]).sum(1), torch.ones(len(TEXTS)))
    close(weights.sum(1), torch.ones(len(TEXTS)))


@every_architecture
def test_embeddings_resize(name, tmp_path):
    model, inputs = tiny_model(name), batch(name)
    before, size = model(**inputs).logits, model.get_input_embeddings().num_embeddings
    model.resize_token_embeddings(size + 3, mean_resizing=False)
    model.save_pretrained(tmp_path)
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    close(model(**inputs).logits, before)
    inputs["input_ids"][:, 0] = size + 2
    assert model(**inputs).logits.isfinite().all()


@every_architecture
def test_config_survives_json(name):
    config = tiny_model(name).config
    rebuilt = AutoConfig.for_model(**json.loads(config.to_json_string()))
    assert rebuilt.to_dict() == config.to_dict()


@every_architecture
def test_model_and_tokenizer_pickle(name):
    model, tokenizer = pickle.loads(pickle.dumps((tiny_model(name), tiny_tokenizer(name))))
    inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
    close(model(**inputs).logits, tiny_model(name)(**batch(name)).logits)


@every_architecture
def test_tiny_batch_can_be_overfitted(name):
    model, inputs, labels = tiny_model(name), batch(name), torch.tensor([1, 0, 0, 1])
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(40):
        optimizer.zero_grad()
        model(**inputs, labels=labels).loss.backward()
        optimizer.step()
    assert model(**inputs, labels=labels).loss < 0.1


@pytest.mark.parametrize("name", ["student", "hierarchical-ensemble"])
def test_another_level_can_be_shown(name, tmp_path):
    folder = str(tiny_checkpoint(name, tmp_path))
    expected = tiny_model(name)(**batch(name, ["thanks"])).level_logits[0, 4:].softmax(-1)
    classify = pipeline("text-classification", model=folder, model_kwargs={"subtask": "c"})
    scores = {answer["label"]: answer["score"] for answer in classify("thanks", top_k=None)}
    assert scores == pytest.approx(dict(zip(["IND", "GRP", "OTH"], expected.tolist(), strict=True)))
    assert AutoModel.from_pretrained(folder, subtask="b").config.id2label == {0: "TIN", 1: "UNT"}
    with pytest.raises(ValueError, match="no level 'd'"):
        AutoModel.from_pretrained(folder, subtask="d")


@pytest.mark.parametrize("name", [x for x in OURS if not x.endswith("-ensemble")])
def test_vectors_can_be_given_in_place_of_ids(name):
    model, inputs = tiny_model(name), dict(batch(name, padding_side="left"))
    expected, ids = model(**inputs).logits, inputs.pop("input_ids")
    vectors = model.get_input_embeddings()(ids).detach().requires_grad_()
    if getattr(getattr(model.config, "member_config", model.config), "emoji_attention", False):
        with pytest.raises(ValueError, match="pass `input_ids` along with"):
            model(inputs_embeds=vectors, **inputs)
        inputs["input_ids"] = ids
    logits = model(inputs_embeds=vectors, **inputs).logits
    close(logits, expected)
    logits[:, 0].sum().backward()
    assert vectors.grad.any()
    assert not vectors.grad[inputs["attention_mask"] == 0].any()


@our_architectures
def test_hidden_states_follow_their_tokens(name):
    model, inputs = tiny_model(name), batch(name, padding_side="left")
    assert model(**inputs).hidden_states is None
    padded = model(**inputs, output_hidden_states=True).hidden_states
    alone = model(**batch(name, TEXTS[1:2]), output_hidden_states=True).hidden_states
    assert len(padded) == 2
    for in_batch, by_itself in zip(padded, alone, strict=True):
        close(in_batch[1, inputs["attention_mask"][1] == 1], by_itself[0])


@our_architectures
def test_a_replica_on_another_gpu_needs_no_list_of_parameters(name, monkeypatch):
    model, inputs = tiny_model(name), batch(name)
    expected = model(**inputs).logits
    for module in model.modules():
        if isinstance(module, OlidPreTrainedModel):
            monkeypatch.setattr(
                module, "parameters", lambda: iter(())
            )  # as `DataParallel` leaves it
    close(model(**inputs).logits, expected)


def test_a_pipeline_shows_categories_as_independent_probabilities(tmp_path):
    folder = str(tiny_checkpoint("windowed", tmp_path))
    logits = tiny_model("windowed")(**batch("windowed", TEXTS[:1])).level_logits[0, 7:13]
    classify = pipeline("text-classification", folder, model_kwargs={"subtask": "categories"})
    scores = {answer["label"]: answer["score"] for answer in classify(TEXTS[0], top_k=None)}
    expected = dict(zip(CATEGORIES.labels, logits.sigmoid().tolist(), strict=True))
    assert scores == pytest.approx(expected)


def test_a_new_network_refuses_an_emoji_attention_with_no_emoji_and_a_saved_one_loads(tmp_path):
    with pytest.raises(ValueError, match="`emoji_start` and `emoji_end`"):
        AutoModel.from_config(AutoConfig.for_model("olid-bilstm"))
    folder = tiny_checkpoint("double-attention", tmp_path)
    assert AutoModel.from_pretrained(folder, emoji_end=0).config.emoji_end == 0
