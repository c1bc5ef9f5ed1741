"""The page's chart of what each tokenizer makes of the data."""

from itertools import groupby

from tokenry_tools._html.tokens import COLOURS, safe
from tokenry_tools._measuring.report import FIGURES, Figure, Row


def chart(rows: list[Row]) -> str:
    """Return a line of bars for each row. A column's bars share one scale, which starts at zero."""
    highest = {figure: max(row[figure.key] or 0 for row in rows) for figure in FIGURES}
    has_groups = "group" in rows[0]
    headings = "".join(
        f"<th>{figure.heading}<small>{figure.explanation}</small></th>" for figure in FIGURES
    )
    parts = [f"<thead><tr>{'<th></th>' * has_groups}<th>tokenizer</th>{headings}</tr></thead>"]
    for group, members in groupby(rows, lambda row: row.get("group")):
        lines = _lines(list(members), highest)
        if has_groups:
            lines[0] = f'<th rowspan="{len(lines)}">{safe(group)}</th>{lines[0]}'
        parts += ["<tbody>", *(f"<tr>{line}</tr>" for line in lines), "</tbody>"]
    return "<figure><table>" + "\n".join(parts) + "</table></figure>\n"


def _lines(rows: list[Row], highest: dict[Figure, float]) -> list[str]:
    """Return the cells of each tokenizer of one group."""
    names = [row["name"] for row in rows]
    lines = []
    for number, row in enumerate(rows):
        backend = f" ({row['backend']})" if names.count(row["name"]) > 1 else ""
        cells = [f"<th>{safe(row['name'] + backend)}</th>"]
        for figure in FIGURES:
            share = (row[figure.key] or 0) / (highest[figure] or 1)
            bar = f'<b class="c{number % COLOURS}" style="width: {share:.1%}">'
            cells.append(f"<td>{bar}{safe(figure.of(row))}</b></td>")
        lines.append("".join(cells))
    return lines
