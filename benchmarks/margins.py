"""The figures by which a long post's margins are chosen: `python -m benchmarks.margins MODEL`.

A margin only lowers a post's logits, so the model reads each post once for all the margins. The
posts are held out, and none is kept for reporting.
"""

import sys
from itertools import cycle, islice
from statistics import fmean

import numpy as np
import torch
from transformers import AutoConfig, AutoTokenizer

from benchmarks.long_posts import calm_documents
from benchmarks.measures import held_out_rows, truth
from olid_hf import Classifier, Policy
from olid_hf.data.rows import take, texts_of
from olid_hf.inference.prediction import DecisionRule
from olid_hf.models.any_length import lowered
from olid_hf.models.reader import counted_lengths, find_sentences, length_margins
from olid_hf.training.built_in.written_posts import written_rows

# Each is a `least_margin` and a `most_margin`.
CANDIDATES = [(0, 0), (0, 1), (0, 2), (0.5, 2), (0.5, 2.5), (0.5, 2.75), (0.5, 3), (1, 2), (1, 3)]
_MOST_RATED, _MOST_INSULTS, _LONGEST_INSULT = 150, 60, 50


def main(folder: str) -> None:
    classifier, policy = Classifier(folder), Policy.from_file("standard")
    config, tokenizer = AutoConfig.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    rule = DecisionRule(classifier.heads)
    ends = torch.tensor(config.sentence_ends)

    def sizes(posts: list[str]) -> torch.Tensor:
        # One post at a time, since padding them all to the longest would take gigabytes.
        counted = []
        for ids in tokenizer(posts).input_ids:
            is_end, tokens = torch.isin(torch.tensor([ids]), ends), torch.tensor([len(ids) - 2])
            sentences = find_sentences(is_end, tokens, config.window_size)
            counted.append(counted_lengths(*sentences, tokens))
        return torch.cat(counted)

    def without_margins(posts: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
        """The posts' logits with the model's own margins added back, and their lengths."""
        logits, lengths = torch.from_numpy(classifier.logits(posts)), sizes(posts)
        return lowered(config, logits, -length_margins(config, lengths)), lengths

    languages = classifier.languages
    prose = [text for code in languages for text in calm_documents(code, to_choose_by=True)]
    rated = [row for code in languages for row in held_out_rows(code)]
    rated = take(rated, sizes(texts_of(rated)).numpy() > config.window_size)
    is_offensive = truth(rated, "OFF")
    groups = {
        "calm prose": prose,
        "long, harmless": texts_of(take(rated, is_offensive < 0.5))[:_MOST_RATED],
        "long, offensive": texts_of(take(rated, is_offensive > 0.5))[:_MOST_RATED],
    }
    scored = {name: without_margins(posts) for name, posts in groups.items()}
    # A sentence is read by itself, so inside prose an insult only loses that prose's margin.
    insults = [text for code in languages for text in _short_insults(code)]
    hosts = list(islice(cycle(prose), len(insults)))
    scored["insults in prose"] = without_margins(insults)[0], sizes(hosts)

    print("Margins".ljust(12), *(f"{name} held".rjust(22) for name in scored))
    for margins in CANDIDATES:
        config.least_margin, config.most_margin = margins
        shares = []
        for logits, lengths in scored.values():
            moved = np.asarray(lowered(config, logits, length_margins(config, lengths)))
            actions = (policy.decide(one).action for one in rule.decide(moved, None, None))
            shares.append(fmean(action != "allow" for action in actions))
        print(str(margins).ljust(12), *(f"{share:.1%}".rjust(22) for share in shares))


def _short_insults(language: str) -> list[str]:
    rows = written_rows(1000, seed=0, held_out=True, language=language)
    texts = (row["text"] for row in rows if row["probabilities"].get("insult"))
    return [text for text in dict.fromkeys(texts) if len(text) <= _LONGEST_INSULT][:_MOST_INSULTS]


if __name__ == "__main__":
    main(sys.argv[1])
