#!/usr/bin/env python3
"""Draw the rows that compare.py saved: `chart.py OUT.svg ROWS.json...`. It needs matplotlib."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

PEERS = ("jax-scan", "equinox", "torch")


def main(out, *files):
    rows = [row for file in files for row in json.loads(Path(file).read_text()) if row["right"]]
    seconds = {(row["workload"], row["library"]): row["seconds"] for row in rows}
    names = list(dict.fromkeys(row["workload"] for row in rows))
    best = np.array([min(seconds.get((name, x), np.inf) for x in PEERS) for name in names])
    ours, by_hand = (
        best / [seconds.get((name, library), np.nan) for name in names]
        for library in ("pir", "by-hand")
    )
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 4.6), layout="constrained")
    axes.barh(names, ours - 1, left=1, color="#3b6ea5", label="pir")
    axes.plot(by_hand, names, "|", color="#c8501e", markersize=14, mew=2.5, label="by hand")
    axes.set(xscale="log", xlabel="times as fast as the best peer, value and gradient")
    axes.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(out, metadata={"Date": None} if out.endswith(".svg") else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
