"""benchmarks/compare runs to its end. Its figures are not judged here."""

import re
import subprocess
import sys

from clusters.truekeeper import REPOSITORY


def test_it_prints_a_row_of_figures_for_both_servers_and_draws_it(tmp_path):
    brief = ["one-read", "--runs=1", "--duration=1s", "--warm-up=1s", "--jvm-warm-up=1s"]
    chart = tmp_path / "chart.svg"
    command = [sys.executable, REPOSITORY / "benchmarks/compare", *brief, f"--chart={chart}"]
    last_line = subprocess.check_output(command, text=True).splitlines()[-1]
    pair = r"[1-9][\d,]* / [1-9][\d,]*"
    cells = ["one client's read, median", "1 x 1", pair, pair, pair, r"[\d.]+x", "1.5x"]
    assert re.fullmatch(r"\| " + r" \| ".join(cells) + r" \|", last_line)
    assert "read, median" in chart.read_text()
