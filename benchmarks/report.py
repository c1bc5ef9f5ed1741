"""Tables of figures, as Markdown and as data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness import Figure


@dataclass
class Row:
    label: str
    figures: dict[str, Figure]
    target: float | None = None
    """The ratio that we aim to reach."""


@dataclass
class Table:
    """Rows of figures, and how many times better `ours` is than the best of `bar`."""

    title: str
    note: str
    ours: str | None = None
    bar: Sequence[str] = ()
    higher_is_better: bool = True
    ratio_title: str = "Ratio"
    rows: list[Row] = field(default_factory=list)

    def add(self, label: str, figures: dict[str, Figure], target: float | None = None) -> None:
        if figures:
            self.rows.append(Row(label, figures, target))

    def ratio(self, row: Row) -> tuple[float, str] | None:
        # A peer with wrong ids is flagged but stays the bar: leaving it out would flatter us.
        values = {name: f.value for name, f in row.figures.items() if f.value and f.value > 0}
        peers = [name for name in self.bar if name in values]
        if self.ours not in values or not peers:
            return None
        best = (max if self.higher_is_better else min)(peers, key=values.__getitem__)
        ratio = values[self.ours] / values[best]
        return (ratio if self.higher_is_better else 1 / ratio), best

    def has_failure_of_ours(self) -> bool:
        """A peer may fail or give wrong ids; Tokenry may not.

        A table with no `tokenry` column compares Tokenry with itself, so all its columns count.
        """
        for row in self.rows:
            ours = [name for name in row.figures if name.startswith("tokenry")]
            if not ours and not (self.ours or "").startswith("tokenry"):
                ours = list(row.figures)
            if any(row.figures[name].wrong or row.figures[name].error for name in ours):
                return True
        return False

    def markdown(self) -> str:
        remarks = "\n".join(remark for row in self.rows for remark in _remarks(row))
        parts = [f"### {self.title}", self.note, self._grid(), remarks]
        return "\n\n".join(filter(None, parts)) + "\n"

    def paste_into(self, page: Path) -> bool:
        """Put a summary after the page's `<!-- title -->`, in place of the one that is there."""
        before, marker, after = page.read_text("utf-8").partition(f"<!-- {self.title} -->\n")
        if marker:
            after = re.sub(r"\A(\|.*\n)*", "", after)
            page.write_text(f"{before}{marker}{self._summary()}\n{after}", "utf-8")
        return bool(marker)

    def _summary(self) -> str:
        """Our figures and ratios alone. A label `model, case` gives a column and a row."""
        cells: dict[str, dict[str, str]] = {}
        best_peers: dict[str, dict[str, None]] = {}
        for row in self.rows:
            model, _, case = row.label.partition(", ")
            cell = _cell(row.figures.get(self.ours or "") or next(iter(row.figures.values())))
            if ratio := self.ratio(row):
                cell += f" (**{ratio[0]:.2f}×**)"
                best_peers.setdefault(case, {})[ratio[1]] = None
            cells.setdefault(case, {})[model] = cell
        models = list(dict.fromkeys(model for by_model in cells.values() for model in by_model))
        grid = [["", *models, "Against"], ["---", *["---:"] * len(models), "---"]]
        for case, by_model in cells.items():
            against = ", ".join(best_peers.get(case, ()))
            grid.append([case, *(by_model.get(model, "") for model in models), against])
        return "\n".join(f"| {' | '.join(cells)} |" for cells in grid)

    def _grid(self) -> str:
        names = list(dict.fromkeys(name for row in self.rows for name in row.figures))
        names.sort(key=lambda name: (name != self.ours, name not in self.bar))
        columns = {name: [_cell(row.figures.get(name)) for row in self.rows] for name in names}
        if any(map(self.ratio, self.rows)):
            columns[self.ratio_title] = list(map(self._ratio_cell, self.rows))
            if any(row.target for row in self.rows):
                columns["Target"] = list(map(self._target_cell, self.rows))
        grid = [["", *columns], ["---", *["---:"] * len(columns)]]
        for at, row in enumerate(self.rows):
            grid.append([row.label, *(cells[at] for cells in columns.values())])
        return "\n".join(f"| {' | '.join(cells)} |" for cells in grid)

    def _ratio_cell(self, row: Row) -> str:
        ratio = self.ratio(row)
        if ratio is None:
            return ""
        return f"**{ratio[0]:.2f}×**" + (f" {ratio[1]}" if len(self.bar) > 1 else "")

    def _target_cell(self, row: Row) -> str:
        ratio = self.ratio(row)
        if ratio is None or row.target is None:
            return ""
        return f"{row.target:g}, {'met' if ratio[0] >= row.target else 'missed'}"

    def data(self) -> dict[str, Any]:
        rows = [
            {
                "label": row.label,
                "ratio": self.ratio(row),
                "target": row.target,
                "figures": {n: {"median": f.value, **asdict(f)} for n, f in row.figures.items()},
            }
            for row in self.rows
        ]
        return {"title": self.title, "note": self.note, "rows": rows}


def _remarks(row: Row) -> Iterator[str]:
    for name, figure in row.figures.items():
        if figure.error:
            yield f"- {name} failed on {row.label}: `{figure.error}`"
        elif figure.wrong:
            count = f"{figure.wrong:,} of {figure.checked:,} texts"
            yield f"- † {name} differs from the reference on {row.label}: {count}"


def _cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    if figure.value is None:
        return "failed"
    size = abs(figure.value)
    digits = 0 if size >= 100 else 1 if size >= 10 else 2
    return f"{figure.value:,.{digits}f}{' †' * bool(figure.wrong)}"
