"""Tables of figures, as Markdown and as data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from harness import Figure


@dataclass
class Row:
    label: str
    figures: dict[str, Figure]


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

    def add(self, label: str, figures: dict[str, Figure]) -> None:
        if figures:
            self.rows.append(Row(label, figures))

    def ratio(self, row: Row) -> tuple[float, str] | None:
        # A peer with wrong ids is flagged but stays the bar: leaving it out would flatter us.
        values = {name: f.value for name, f in row.figures.items() if f.value and f.value > 0}
        peers = [name for name in self.bar if name in values]
        if self.ours not in values or not peers:
            return None
        best = (max if self.higher_is_better else min)(peers, key=values.__getitem__)
        ratio = values[self.ours] / values[best]
        return (ratio if self.higher_is_better else 1 / ratio), best

    def markdown(self) -> str:
        names = list(dict.fromkeys(name for row in self.rows for name in row.figures))
        names.sort(key=lambda name: name != self.ours)
        with_ratio = any(map(self.ratio, self.rows))
        header = ["", *names, *[self.ratio_title] * with_ratio]
        grid, remarks = [header, ["---", *["---:"] * (len(header) - 1)]], []
        for row in self.rows:
            cells = [row.label, *(_cell(row.figures.get(name)) for name in names)]
            if with_ratio:
                ratio = self.ratio(row)
                against = f" {ratio[1]}" if ratio and len(self.bar) > 1 else ""
                cells.append(f"**{ratio[0]:.2f}×**{against}" if ratio else "")
            grid.append(cells)
            for name, figure in row.figures.items():
                if figure.error:
                    remarks.append(f"- {name} failed on {row.label}: `{figure.error}`")
                elif figure.wrong:
                    count = f"{figure.wrong:,} of {figure.checked:,} texts"
                    remarks.append(f"- † {name} differs from the reference on {row.label}: {count}")
        table = "\n".join(f"| {' | '.join(cells)} |" for cells in grid)
        parts = [f"### {self.title}", self.note, table, "\n".join(remarks)]
        return "\n\n".join(filter(None, parts)) + "\n"

    def data(self) -> dict[str, Any]:
        rows = [
            {
                "label": row.label,
                "ratio": self.ratio(row),
                "figures": {n: {"median": f.value, **asdict(f)} for n, f in row.figures.items()},
            }
            for row in self.rows
        ]
        return {"title": self.title, "note": self.note, "rows": rows}


def _cell(figure: Figure | None) -> str:
    if figure is None:
        return ""
    if figure.value is None:
        return "failed"
    size = abs(figure.value)
    digits = 0 if size >= 100 else 1 if size >= 10 else 2
    return f"{figure.value:,.{digits}f}{' †' * bool(figure.wrong)}"
