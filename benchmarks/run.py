"""Times svmqp beside its peers, and prints Markdown tables. docs/performance.md gives the method.

python benchmarks/run.py [GROUP ...] [--plot FILE]
"""

import argparse
import platform
from importlib.metadata import version
from statistics import geometric_mean

import costs
from contenders import PEERS, offers, time_peer, time_svmqp
from jobs import GROUPS
from matplotlib.figure import Figure

VALID = 5e-3
LIMIT = 300
MARGIN = 1.2  # a peer is stopped once it has run this much longer than the fastest valid one


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def race(job, peers):
    """A table row for the job, and its ratio to the fastest peer that was accurate enough, if there was one."""
    ours, best, cells = time_svmqp(job), LIMIT, []
    for peer in peers:
        if not offers(peer, job):
            cells.append("")
            continue
        limit = MARGIN * best * (50 if job.action == "predict one" else 1) + 0.5
        result = time_peer(job, peer, ours.unit, limit)
        if result is None:
            cells.append(f"> {duration(limit)}")
        elif isinstance(result, str):
            cells.append(result)
        elif result.violation > VALID:
            cells.append(f"({duration(result.seconds)}, {result.violation:.0e})")
        else:
            best = min(best, result.seconds)
            cells.append(duration(result.seconds))
    ratio = None if best == LIMIT else best / ours.seconds
    return f"| {job} | {duration(ours.seconds)} | {' | '.join(cells)} | {f'{ratio:.3g}×' if ratio else ''} |", ratio


def plot(ratios, path):
    figure = Figure(figsize=(7.5, 1 + 0.32 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    for row, values in enumerate(ratios.values()):
        colours = ["#0072B2" if value >= 1 else "#D55E00" for value in values]
        ax.scatter(values, [row] * len(values), c=colours, alpha=0.75, zorder=2)
    ticks = [0.3, 1, 2, 5, 10, 20, 50, 100, 200]
    ax.set(xscale="log", ylim=(len(ratios) - 0.5, -0.5), xlabel="Times faster than the fastest peer; a dot is a job")
    ax.set_yticks(range(len(ratios)), list(ratios))
    ax.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    ax.axvline(1, color="black", linewidth=1)
    ax.grid(alpha=0.25)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join([*GROUPS, *costs.STUDIES])}; all by default")
    parser.add_argument("--plot", help="write the ratios to this picture")
    arguments = parser.parse_args()
    chosen = arguments.groups or [*GROUPS, *costs.STUDIES]
    if unknown := set(chosen) - {*GROUPS, *costs.STUDIES}:
        parser.error(f"there is no group {', '.join(unknown)}")
    print(
        f"Python {platform.python_version()},",
        ", ".join(f"{name} {version(name)}" for name in ("numba", "scikit-learn")),
    )
    ratios = {}
    for name in chosen:
        if name in costs.STUDIES:
            print(f"\n### {name}\n")
            costs.STUDIES[name]()
            continue
        title, target, jobs = GROUPS[name]
        peers = [peer for peer in PEERS if any(offers(peer, job) for job in jobs)]
        print(f"\n### {title}\n\n| Job | svmqp | {' | '.join(peers)} | Ratio |\n{'| --- ' * (len(peers) + 3)}|")
        for job in jobs:
            row, ratio = race(job, peers)
            print(row, flush=True)
            ratios.setdefault(title, []).extend([ratio] if ratio else [])
        mean, least = geometric_mean(ratios[title]), min(ratios[title])
        print(f"\nGeometric mean {mean:.3g}×, least {least:.3g}×; the target is {target}.")
    if arguments.plot:
        plot(ratios, arguments.plot)


if __name__ == "__main__":
    main()
