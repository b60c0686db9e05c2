"""Draws the ratios that `./x bench --json` prints: `plot.py picture.svg < figures.jsonl`. It needs matplotlib."""

import json
import sys

from matplotlib import pyplot

SUITES = ("cpu-vs-pocl", "cpu-vs-rayon", "cpu-vs-ispc", "sass-vs-nvcc", "registers-vs-nvcc", "amd-vs-clang")


def main(picture: str) -> None:
    rows = [json.loads(line) for line in sys.stdin]
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "choir", "font.size": 8, "text.parse_math": False})
    figure, panels = pyplot.subplots(2, 3, figsize=(13, 12), layout="constrained")
    for panel, suite in zip(panels.flat, SUITES):
        ratios = {row["case"]: row["ours"] / row["peer"] for row in rows if row["suite"] == suite}
        colours = ["#2b7bba" if ratio <= 1 else "#d9822b" for ratio in ratios.values()]
        panel.bar_label(panel.barh(list(ratios), list(ratios.values()), color=colours), fmt="%.2f", padding=2)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.margins(x=0.12)
        panel.invert_yaxis()
        panel.set_title(f"{suite}: ours / peer, lower is better")
    figure.savefig(picture, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(sys.argv[1])
