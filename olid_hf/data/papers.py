"""The papers that this package follows: their citations, and the figures that they report."""

from dataclasses import dataclass
from typing import NamedTuple


class Citation(NamedTuple):
    key: str
    authors: tuple[str, ...]
    title: str
    proceedings: str
    pages: tuple[int, int]
    doi: str
    year: int = 2019

    @property
    def text(self) -> str:
        *others, last = self.authors
        return (
            f"{', '.join(others)} and {last}. {self.year}. {self.title}. In {self.proceedings}, "
            f"pages {self.pages[0]}–{self.pages[1]}. https://doi.org/{self.doi}"
        )

    @property
    def bibtex(self) -> str:
        fields = {
            "title": f"{{{self.title}}}",  # Inner braces keep its capitals.
            "author": " and ".join(self.authors),
            "booktitle": self.proceedings,
            "pages": f"{self.pages[0]}--{self.pages[1]}",
            "year": self.year,
            "doi": self.doi,
        }
        lines = [f"{name} = {{{value}}}," for name, value in fields.items()]
        return "\n".join([f"@inproceedings{{{self.key},", *lines, "}"])


SEMEVAL = "Proceedings of the 13th International Workshop on Semantic Evaluation"
_ORGANISERS = (
    "Marcos Zampieri",
    "Shervin Malmasi",
    "Preslav Nakov",
    "Sara Rosenthal",
    "Noura Farra",
    "Ritesh Kumar",
)
OLID_PAPER = Citation(
    "zampieri2019olid",
    _ORGANISERS,
    "Predicting the Type and Target of Offensive Posts in Social Media",
    "Proceedings of NAACL-HLT 2019",
    (1415, 1420),
    "10.18653/v1/N19-1144",
)
TASK_PAPER = Citation(
    "zampieri2019offenseval",
    _ORGANISERS,
    "SemEval-2019 Task 6: Identifying and Categorizing Offensive Language in Social Media "
    "(OffensEval)",
    SEMEVAL,
    (75, 86),
    "10.18653/v1/S19-2010",
)


@dataclass(frozen=True)
class PaperResult:
    """A system's published scores. `cv` and `test` are macro-F1 on the folds and the test set."""

    recipe: str
    level: str
    cv: float
    cv_accuracy: float | None = None
    test: float | None = None
    test_accuracy: float | None = None


@dataclass(frozen=True)
class Paper:
    system: str
    citation: Citation
    results: tuple[PaperResult, ...]


PAPER_1 = (
    *(
        PaperResult(recipe, level, cv)
        for recipe, row in {
            "bilstm": (0.749, 0.610, 0.527),
            "bilstm-attention": (0.757, 0.632, 0.544),
            "stacked-attention": (0.752, 0.626, 0.513),
            "residual-attention": (0.764, 0.643, 0.549),
        }.items()
        for level, cv in zip("abc", row, strict=True)
    ),
    PaperResult("double-attention", "a", 0.766, test=0.7684, test_accuracy=0.8244),
    PaperResult("double-attention", "b", 0.643, test=0.6381, test_accuracy=0.8417),
    PaperResult("double-attention", "c", 0.550, test=0.5488, test_accuracy=0.6338),
)
PAPER_2 = (
    PaperResult("cnn-bilstm-attention", "a", 0.7496, 0.7895, 0.7594, 0.8244),
    PaperResult("bilstm-pos", "b", 0.5156, 0.8843, 0.5378, 0.8917),
    PaperResult("stacked-bilstm", "c", 0.4769, 0.7118, 0.4588, 0.6432),
)

PAPERS = {
    "Paper 1": Paper(
        "residual BiLSTM with double attention",
        Citation(
            "zhang2019double",
            ("Yaojie Zhang", "Bing Xu", "Tiejun Zhao"),
            "CN-HIT-MI.T at SemEval-2019 Task 6: Offensive Language Identification Based on BiLSTM "
            "with Double Attention",
            SEMEVAL,
            (564, 570),
            "10.18653/v1/S19-2101",
        ),
        PAPER_1,
    ),
    "Paper 2": Paper(
        "one network for each level",
        Citation(
            "kapil2019detecting",
            ("Prashant Kapil", "Asif Ekbal", "Dipankar Das"),
            "NLP at SemEval-2019 Task 6: Detecting Offensive language using Neural Networks",
            SEMEVAL,
            (587, 592),
            "10.18653/v1/S19-2105",
        ),
        PAPER_2,
    ),
}
CITATIONS = {"OLID": OLID_PAPER, "The task": TASK_PAPER} | {
    name: paper.citation for name, paper in PAPERS.items()
}
