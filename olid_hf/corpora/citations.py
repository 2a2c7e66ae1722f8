"""The papers that introduced OLID and its shared task, as a sentence and as BibTeX."""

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
