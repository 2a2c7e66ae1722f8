"""What our figures are held against: the targets that this project set itself, and others' best."""

from olid_hf.evaluation.published import by_level

# Macro-F1 on OLID's test set. In 2019 a different team won each level.
TEST = {
    "default": by_level(0.81, 0.70, 0.60),
    "bert": by_level(0.80),
    "bert-normalised": by_level(0.80),
}
WINNERS_2019 = by_level(0.829, 0.755, 0.660)

# Macro-F1 on OffensEval 2020's test sets. Safaya et al. did not report Danish.
BY_LANGUAGE = {"ar": 0.85, "da": 0.75, "el": 0.81, "tr": 0.78}
MULTILINGUAL_BERT = {"ar": 0.808, "el": 0.807, "tr": 0.774}

# How far under a paper's cross-validation a reproduction may fall.
TOLERANCE = 0.01
PAPER_1_PREPROCESSING_GAIN = 0.0312

MOST_FALSE_ALARMS = 0.08
LEAST_HATE_RECALL = 0.90
LEAST_RECALL_KEPT = {
    **dict.fromkeys(("capitals", "curly quotes", "HTML entities", "handles and links"), 0.98),
    **dict.fromkeys(("mention runs", "styled letters"), 0.98),
    **dict.fromkeys(("invisible characters", "look-alike letters"), 0.98),
    **dict.fromkeys(("digit spellings", "star spellings"), 0.85),
}
