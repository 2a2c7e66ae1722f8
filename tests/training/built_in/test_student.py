import torch
from tiny import tiny_model

from olid_hf.training.built_in.student import projected_embeddings


def test_what_is_learned_of_one_piece_reaches_its_twin_and_stays_in_the_plain_table():
    model, seen, twin, unrelated = tiny_model("windowed"), 3, 4, 5
    features, names = torch.eye(model.config.vocab_size), list(model.state_dict())
    features[twin] = features[seen]
    every_id = torch.arange(len(features))
    with projected_embeddings(model, features):
        embeddings = model.get_input_embeddings()
        before = embeddings(every_id).detach()
        model(torch.tensor([[seen]]), labels=torch.tensor([1])).loss.backward()
        torch.optim.SGD(embeddings.parameters(), lr=1).step()
        learned = model(every_id[None]).level_logits

    moved = (model.embeddings.weight - before).norm(dim=1)
    assert moved[seen] > moved[twin] > moved[unrelated] == 0
    assert sorted(model.state_dict()) == sorted(names)
    torch.testing.assert_close(model(every_id[None]).level_logits, learned)
