"""Draws the table "Strength against compute" of docs/results/strength.md: `python -m benchmarks.strength_curve`."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
_ROW = re.compile(r"\| ([\d,]+) \| [\d.]+% \| ([-+]\d+) \(([-+]\d+) to ([-+]\d+)\) \|$", re.MULTILINE)


def main() -> None:
    rows = _ROW.findall((DOCS / "results" / "strength.md").read_text("utf-8"))
    seconds, elo, low, high = np.array([[float(cell.replace(",", "")) for cell in row] for row in rows]).T
    line = np.polyfit(np.log10(seconds), elo, 1)
    figure = Figure((5.5, 3.3), layout="constrained")
    axes = figure.subplots()
    axes.plot(seconds, np.polyval(line, np.log10(seconds)), ":", color="grey", label=f"{line[0]:.0f} Elo per tenfold")
    axes.errorbar(seconds, elo, [elo - low, high - elo], fmt="o", label="Measured, with 95% intervals")
    axes.set(xscale="log", xlabel="CPU-seconds of training", ylabel="Elo against Stockfish at one node")
    axes.legend()
    figure.savefig(DOCS / "images" / "strength-by-compute.png", dpi=110)


if __name__ == "__main__":
    main()
