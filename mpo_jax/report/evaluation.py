"""What `evaluate` found: as a dict, a page and a figure."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.evaluation.scoring import CONFIDENT, OTHER_ANSWERS
from mpo_jax.progress import counted
from mpo_jax.report.html import render
from mpo_jax.scans.files import StrPath
from mpo_jax.storage import check_replaceable, replacing_together, write_json, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False)
class WrongScan:
    """A scan that was given another category: both as indices, and its 8-bit depth picture."""

    source: str
    label: int
    answer: int
    probability: float
    picture: np.ndarray


def evaluation_files(output: Path) -> list[Path]:
    """The page, and before it the figures if `output` is a .json file. Neither may be foreign."""
    if output.suffix.lower() not in (".json", ".html"):
        raise InputError(f"{output}: --output must end in .json or .html")
    files = [output, output.with_suffix(".html")] if output.suffix.lower() == ".json" else [output]
    for file in files:
        check_replaceable(file)
    return files


class Evaluation(dict[str, Any]):
    """The figures of a model on labelled scans, under the keys of `evaluate`'s JSON file."""

    mistakes: Sequence[WrongScan] = ()

    def __repr__(self) -> str:
        rates = f"ccr={self['ccr']:.2f}, ccr_by_set={self['ccr_by_set']:.2f}"
        return f"Evaluation({rates}, scans={self['scans']})"

    def save(self, path: StrPath) -> list[Path]:
        """Writes an .html page, or a .json file and the page beside it. Returns the paths."""
        files = evaluation_files(Path(path).expanduser())
        with replacing_together(files) as (*figures, page):
            for file in figures:
                write_json(file, self)
            html = render("evaluation.html", self["simulated"], result=self, confident=CONFIDENT)
            write_text(page, html)
        return files

    def figure(self) -> "Figure":
        """The confusion matrix as a Matplotlib figure."""
        from matplotlib.figure import Figure

        from mpo_jax.explain.figure import legible, styled

        rows, columns = self.shown()
        percent = np.array(self["confusion"])[np.ix_(rows, columns)]
        with styled():
            size = 2 + 0.55 * len(columns), 1.6 + 0.45 * len(rows)
            axes = (figure := Figure(size, layout="constrained")).subplots()
            axes.imshow(percent, cmap="Blues", vmin=0, vmax=100, aspect="auto")
            for (row, column), value in np.ndenumerate(percent):
                colour = "white" if value > 60 else "black"
                axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour)
            names = [legible(name, 30) for name in self["answers"]]
            axes.set_xticks(range(len(columns)), [names[i] for i in columns], rotation=90)
            axes.set_yticks(range(len(rows)), [names[i] for i in rows])
            axes.set(xlabel="given", ylabel="true", title="Confusion [% of each row]")
        return figure

    def shown(self) -> tuple[list[int], list[int]]:
        """The rows of the confusion matrix that have scans, and the columns that could."""
        count, counts = len(self["categories"]), self["confusion_counts"]
        known = count - len(self["missing_categories"])
        others = [count + i for i, name in enumerate(OTHER_ANSWERS) if self[name]]
        return [i for i, row in enumerate(counts) if any(row)], [*range(known), *others]

    def caveats(self) -> list[str]:
        """What a reader must know before quoting the figures."""
        caveats = []
        if self["simulated"]:
            caveats.append("SIMULATED scans: these figures do not show how it does on real ones.")
        if self["learnt_scans"]:
            caveats.append(
                f"The model learnt from {self['learnt_scans']:,} of these "
                f"{counted(self['scans'], 'scan')}, so the figures flatter it."
            )
        if missing := ", ".join(self["missing_categories"]):
            caveats.append(f"The model lacks {missing}: those scans count as errors.")
            if self["ccr_known"] is not None:
                caveats[-1] += (
                    f" Without them, the CCR is {self['ccr_known']:.2f}% over scans and "
                    f"{self['ccr_known_by_set']:.2f}% over sets."
                )
        return caveats
