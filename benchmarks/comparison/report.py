"""Shows results as Markdown tables and as a chart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Lead:
    """How many times faster or smaller TrueKeeper is than ZooKeeper."""

    title: str
    ratio: float
    goal: float

    def cells(self) -> tuple[str, str]:
        return f"{self.ratio:.2f}x", f"{self.goal:g}x"


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row("---", *["---:"] * (len(titles) - 1))


def side_by_side(values: Iterable[float], decimals: int = 0) -> str:
    return " / ".join(f"{value:,.{decimals}f}" for value in values)


def draw(leads: Sequence[Lead], file: Path) -> None:
    # It takes a second to load, which --help should not wait for.
    from matplotlib import figure, rc_context

    chart = figure.Figure(figsize=(9, 1.2 + 0.3 * len(leads)), layout="constrained")
    axes = chart.subplots()
    titles = [lead.title for lead in leads]
    for label, color, met in (("goal met", "#2a7ab0", True), ("goal missed", "#e08a2e", False)):
        rows = [row for row, lead in enumerate(leads) if (lead.ratio >= lead.goal) == met]
        if rows:
            axes.barh(rows, [leads[row].ratio for row in rows], color=color, label=label)
    for row, lead in enumerate(leads):
        axes.text(max(lead.ratio, lead.goal), row, f"  {lead.ratio:.1f}x", va="center")
    axes.plot([lead.goal for lead in leads], range(len(leads)), "k|", markersize=14, label="goal")
    axes.axvline(1, color="gray", linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(leads)), titles)
    axes.set_xlabel("Times faster or smaller than ZooKeeper")
    axes.margins(x=0.1, y=0.01)
    axes.invert_yaxis()
    chart.legend(loc="outside upper right", ncols=3, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "truekeeper"}):
        chart.savefig(file)
