"""benchmarks/commit-wait runs to its end. Its figures are not judged here."""

import re
import subprocess
import sys

from clusters.truekeeper import REPOSITORY


def test_it_prints_a_row_of_figures():
    brief = ["0.5", "--duration=1s", "--warm-up=200ms"]
    command = [sys.executable, REPOSITORY / "benchmarks/commit-wait", *brief]
    last_line = subprocess.check_output(command, text=True).splitlines()[-1]
    assert re.fullmatch(r"\| 0.5 ms \|( [\d,]+ \|){5}", last_line)
