"""Writes a run's figures into the docs, between `<!-- NAME -->` and `<!-- end -->`."""

import re

import numpy as np
from matplotlib.figure import Figure

HEADLINES = {
    "Best 10: z-normalised": "Best 10 z-normalised matches in 4 million samples",
    "Profile: manhattan": "Manhattan profile of 2 million samples",
    "delay: coherence, 5,000,000 samples, all lags": "Delay in 5 million samples, over all lags",
    "Matrix: euclidean": "Euclidean matrix, 3000 × 3000 series",
    "DTW matrix": "DTW matrix, 300 series",
    "Matrix profile, beside STUMPY": "Matrix profile of 65,536 samples",
    "detect, 40 templates × 12 channels": "Detect 40 templates in 12 channels of a million samples",
    "sync: 30 minutes at 48 and 44.1 kHz": "Sync two recordings of 30 minutes",
    "msm: a matrix of 200 series": "MSM matrix, 200 series",
}


def short(value):
    for suffix, size in ("G", 1e9), ("M", 1e6), ("k", 1e3):
        if value >= size:
            return f"{float(f'{value / size:.3g}'):g} {suffix}"
    return f"{value:.3g} "


def duration(seconds):
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def ratio(case):
    return min(case["peers"].values()) / case["min"] if case and case["peers"] else None


def times(case):
    value = ratio(case)
    return "" if value is None else f"{value:.0f}×" if value >= 10 else f"{value:#.2g}×"


def peer(case):
    return min(case["peers"], key=case["peers"].get, default="")


def counts(case):
    """Whether the case has a peer that takes long enough for a loss to matter."""
    return min(case["peers"].values(), default=0) >= 1e-4


def spread(name, cases):
    ratios = [ratio(case) for case in cases if case.get("drawn") and counts(case)]
    if not ratios:
        return [name, "0", *[""] * 5]
    percentiles = [f"{float(f'{value:.2g}'):g}×" for value in np.percentile(ratios, [0, 5, 50, 95])]
    return [name, str(len(ratios)), str(sum(value < 1 for value in ratios)), *percentiles]


def share(case, limits):
    """The time that the least possible work would take, over the time taken."""
    return ", ".join(
        f"{amount / limits[kind] / case['min']:.0%} of {kind}"
        for kind, amount in case.get("work", {}).items()
    )


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def sections(machine, cases, one_core):
    limits = machine["limits"]

    def rate(case):
        return f"{short(case['rate'])}{' ' * (case['rate'] >= 1e3)}{case['unit']}/s"

    def memory(case):
        return f"{case['memory'] / 2**20:.0f} MiB"

    def profile(case):
        parts = (case["min"], *case.get("kernels", (0, 0))) if case else (0, 0, 0)
        return [duration(part) if part else "" for part in parts]

    targets = {label: case for label, case in cases.items() if case.get("target")}
    stored = {label: case for label, case in cases.items() if label.startswith("Stored")}
    drawn = {label: case for label, case in cases.items() if case.get("drawn")}
    losses = {
        label: case
        for label, case in cases.items()
        if label not in targets and counts(case) and ratio(case) < 1
    }
    return {
        "machine": (
            f"{machine['cpu'].get('brand_raw', machine['machine'])}, {machine['cores']} cores, "
            f"Python {machine['python_version']}. Its measured limits, each second: "
            f"{short(limits['bytes'])}B read or written, "
            f"{short(limits['operations'])} float64 operations, "
            f"{short(limits['roots'])} square roots, and "
            f"{short(limits['FFT'])} samples through the FFT."
        ),
        "headlines": table(
            ["Job", "fastsim", "Peer", "Faster by"],
            [
                [text, duration(cases[label]["min"]), peer(cases[label]), times(cases[label])]
                for label, text in HEADLINES.items()
                if label in cases
            ],
        ),
        "targets": table(
            ["Job", "Time", "Peer", "Goal", "All cores", "One core", "Share of the limit"],
            [
                [
                    label,
                    duration(c["min"]),
                    peer(c),
                    f"{c['target']:g}×",
                    times(c),
                    times(one_core.get(label)),
                    share(c, limits),
                ]
                for label, c in targets.items()
                if label not in stored
            ],
        ),
        "losses": table(
            ["Job", "Time", "Peer", "Its time", "Ratio", "On one core", "In kernels", "In the FFT"],
            [
                [
                    label,
                    duration(c["min"]),
                    peer(c),
                    duration(c["peers"][peer(c)]),
                    times(c),
                    *profile(one_core.get(label)),
                ]
                for label, c in losses.items()
            ],
        ),
        "drawn": table(
            ["", "Jobs", "Lost", "Worst", "5th percentile", "Median", "95th percentile"],
            [spread("All cores", cases.values()), spread("One core", one_core.values())],
        ),
        "stored": table(
            ["Source", "Throughput", "Peak memory", "Against the same in memory"],
            [
                [label.removeprefix("Stored: "), rate(c), memory(c), times(c)]
                for label, c in stored.items()
            ],
        ),
        "others": table(
            ["Job", "Time", "Throughput", "Peak memory", "Peer", "All cores", "One core"],
            [
                [
                    label,
                    duration(c["min"]),
                    rate(c),
                    memory(c),
                    peer(c),
                    times(c),
                    times(one_core.get(label)),
                ]
                for label, c in cases.items()
                if label not in targets | stored | losses | drawn
            ],
        ),
    }


def draw(cases, path):
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    labels = {
        "length": "samples in the series",
        "query length": "samples in the query",
        "threads": "threads",
    }
    for axes, (name, label) in zip(figure.subplots(1, 3), labels.items(), strict=True):
        points = [case for case in cases.values() if case.get("figure") == name]
        for curve in dict.fromkeys(case["curve"] for case in points):
            x, y = zip(
                *sorted((c["x"], c["rate"] / 1e6) for c in points if c["curve"] == curve),
                strict=True,
            )
            axes.plot(x, y, "o-", label=curve)
        axes.set(xlabel=label, ylabel="million samples a second")
        if name == "threads":
            axes.set(xticks=sorted({case["x"] for case in points}), ylim=0)
        else:
            axes.set(xscale="log", yscale="log")
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)


def write(root, machine, cases, one_core):
    texts = sections(machine, cases, one_core)
    for page in [root / "README.md", *(root / "docs").glob("*.md")]:
        old = page.read_text(encoding="utf-8")
        new = re.sub(
            r"<!-- (\w+) -->\n.*?<!-- end -->",
            lambda found: (
                f"<!-- {found[1]} -->\n\n{texts[found[1]]}\n\n<!-- end -->"
                if found[1] in texts
                else found[0]
            ),
            old,
            flags=re.DOTALL,
        )
        if new != old:
            page.write_text(new, encoding="utf-8")
    draw(cases, root / "docs" / "images" / "throughput.png")
