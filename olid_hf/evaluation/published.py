"""Figures that others have published for OLID, and the targets that this project set itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PaperResult:
    recipe: str
    level: str
    cv: float
    cv_accuracy: float | None = None
    test: float | None = None
    test_accuracy: float | None = None


def by_level(*figures: float) -> dict[str, float]:
    return dict(zip("abc", figures, strict=False))


PAPERS = {
    "Paper 1": "team CN-HIT-MI.T's system for SemEval-2019 Task 6 (OffensEval)",
    "Paper 2": "an entry to SemEval-2019 Task 6 (OffensEval) with a network for each level",
}
PAPER_1 = (
    *(
        PaperResult(recipe, level, cv)
        for recipe, row in {
            "bilstm": by_level(0.749, 0.610, 0.527),
            "bilstm-attention": by_level(0.757, 0.632, 0.544),
            "stacked-attention": by_level(0.752, 0.626, 0.513),
            "residual-attention": by_level(0.764, 0.643, 0.549),
        }.items()
        for level, cv in row.items()
    ),
    PaperResult("double-attention", "a", 0.766, test=0.7684, test_accuracy=0.8244),
    PaperResult("double-attention", "b", 0.643, test=0.6381, test_accuracy=0.8417),
    PaperResult("double-attention", "c", 0.550, test=0.5488, test_accuracy=0.6338),
)
PAPER_1_PREPROCESSING_GAIN = 0.0312
PAPER_2 = (
    PaperResult("cnn-bilstm-attention", "a", 0.7496, 0.7895, 0.7594, 0.8244),
    PaperResult("bilstm-pos", "b", 0.5156, 0.8843, 0.5378, 0.8917),
    PaperResult("stacked-bilstm", "c", 0.4769, 0.7118, 0.4588, 0.6432),
)
# Test macro-F1. A different team won each level.
WINNERS_2019 = by_level(0.829, 0.755, 0.660)

# How far under a paper's cross-validation a reproduction may fall.
TOLERANCE = 0.01
TARGETS = {
    "teacher": {"cv": by_level(0.79, 0.67, 0.59), "test": by_level(0.82, 0.73, 0.63)},
    "default": {"cv": by_level(0.78, 0.655, 0.58), "test": by_level(0.80, 0.70, 0.61)},
    "bert": {"test": by_level(0.80)},
}
MOST_FALSE_ALARMS = 0.05
LEAST_HATE_RECALL = 0.70
LEAST_RECALL_KEPT = {
    **dict.fromkeys(("capitals", "curly quotes", "HTML entities", "handles and links"), 0.98),
    **dict.fromkeys(("mention runs", "styled letters"), 0.98),
    **dict.fromkeys(("invisible characters", "look-alike letters"), 0.98),
    **dict.fromkeys(("digit spellings", "star spellings"), 0.85),
}
