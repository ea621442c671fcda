"""Write the tables and figures of docs/results.md from the suites' result files."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import pretrained
from common import RESULTS
from scipy import stats
from suite_plans import ABLATIONS, BLIND, FIXED, GUIDES, SUITES

from pde_nn import analyses
from pde_nn._files import read_json
from pde_nn.evaluation.comparison import table
from pde_nn.evaluation.comparison.groups import by_method, mean_and_deviation
from pde_nn.evaluation.comparison.scores import read_result, robustness_of
from pde_nn.plots.comparison import accuracies
from pde_nn.vision.corruptions import BENCHMARK

DOCS = Path(__file__).parent.parent / "docs"
PAGE = DOCS / "results.md"
# The page says which tables it wants: <!-- cifar10-small --> or <!-- cifar10-small ablation -->,
# up to <!-- end -->
SLOT = re.compile(r"(<!-- ([\w-]+) ?(\w*) -->\n).*?(<!-- end -->)", re.DOTALL)
SWEEP = ("pde+paper", "pde+paper-control", *FIXED)
ABLATION = ("pde+", *ABLATIONS, "pde+fixed", "pde+control")
# `pde-nn compare` prints the other columns.
COLUMNS = ("Method", "Runs", "Clean", "Corrupted", "No noise")
KINDS = {
    "Noise": BENCHMARK[:3],
    "Blur": BENCHMARK[3:7],
    "Weather": BENCHMARK[7:11],
    "Digital": BENCHMARK[11:],
}


def files(suite, keep=lambda name: name not in FIXED | ABLATIONS, results=RESULTS):
    paths = sorted((results / suite).glob("*-seed*.json"))
    return [path for path in paths if keep(path.stem.rpartition("-seed")[0])]


def ranked_groups(suite):
    groups = by_method(map(read_result, files(suite)))
    mean = {name: fmean(r["corruption_accuracy"] for r in group) for name, group in groups.items()}
    return {name: groups[name] for name in sorted(groups, key=mean.get, reverse=True)}


def corruption_rows(suite):
    groups = ranked_groups(suite)
    columns = zip(*table.rows(groups, baseline=()), strict=True)
    headings, *rows = zip(*(column for column in columns if column[0] in COLUMNS), strict=True)
    timed = read_json(RESULTS / "speed" / "methods.json")
    cost = timed["cost"] if timed["model"] == SUITES[suite].model else {}
    cells = {name: f"{ratio:.1f}" for name, ratio in cost.items()}
    return [[*headings, "Cost"], *([*row, cells.get(row[0], table.NO_VALUE)] for row in rows)]


def ablation_rows(suite):
    groups = by_method(map(read_result, files(suite, ABLATION.__contains__)))
    rows = [["Method", *KINDS]]
    for name in filter(groups.__contains__, ABLATION):
        tables, columns = [robustness_of(result).accuracy for result in groups[name]], []
        for kind in KINDS.values():
            columns.append([fmean(fmean(accuracy[one]) for one in kind) for accuracy in tables])
        rows.append([name, *map(mean_and_deviation, columns)])
    return rows


def lead_with_interval(ours, theirs):
    """The mean over the seeds that both have, with Student's 95% interval."""
    leads = [ours[seed] - theirs[seed] for seed in ours.keys() & theirs.keys()]
    if len(leads) < 2:
        return f"{fmean(leads):.1f}"
    low, high = stats.ttest_1samp(leads, 0).confidence_interval()
    return f"{fmean(leads):.1f} ({low:.1f} to {high:.1f})"


def margin_rows(suite):
    """On the corruptions of every test image."""
    groups, scores = ranked_groups(suite), {}
    for name in SUITES[suite].in_full:
        scores[name] = {
            run["settings"]["seed"]: np.mean([run["in_full"]["accuracy"][k] for k in BENCHMARK])
            for run in groups[name]
        }
    rows = [["Method", "Corrupted", "Behind pde+"]]
    for name, own in scores.items():
        lead = table.NO_VALUE if name == "pde+" else lead_with_interval(scores["pde+"], own)
        rows.append([name, mean_and_deviation(list(own.values())), lead])
    return rows


def full_rows(suite):
    """On the corruptions of every test image, for a suite of one seed."""
    rows = [["Method", "Clean", "Corrupted", "No noise"]]
    for name, (run,) in ranked_groups(suite).items():
        full = replace(robustness_of(run), **run["in_full"])
        scores = run["clean_accuracy"], full.mean_accuracy(), full.mean_accuracy(noises=False)
        rows.append([name, *(f"{score:.1f}" for score in scores)])
    return rows


def blind_rows():
    groups = list(map(ranked_groups, BLIND))
    titles = product(("CIFAR-100", "Tiny-ImageNet"), ("", ", corrupted"))
    rows = [["Method", *map("".join, titles)]]
    for name in groups[0]:
        pairs = product(groups, ("clean_accuracy", "corruption_accuracy"))
        columns = [[run[key] for run in group[name]] for group, key in pairs]
        rows.append([name, *map(mean_and_deviation, columns)])
    return rows


def domain_rows(suite, results=RESULTS):
    groups = defaultdict(list)
    for result in map(read_json, files(suite, results=results)):
        groups[result["name"]].append(result)
    rows = [["Method", "Runs", *(f"From {d.replace('_', ' ')}" for d in GUIDES), "Mean", "Minutes"]]
    for name, group in groups.items():
        columns = [[fmean(r["accuracy"][source].values()) for r in group] for source in GUIDES]
        columns.append([result["target_accuracy"] for result in group])
        minutes = fmean(result["training_seconds"] for result in group) / 60
        rows.append([name, str(len(group)), *map(mean_and_deviation, columns), f"{minutes:.0f}"])
    return rows


def pretrained_rows():
    rows = [["Network", "Method", "Runs", "Clean", "Corrupted", "Other domains"]]
    for network, name in product(pretrained.PLANS, pretrained.METHODS):
        paths = files(f"pretrained/{network}", name.__eq__)
        runs = [read_json(path)["accuracy"] for path in paths]
        columns = [[run[key] for run in runs] for key in ("clean", "corrupted")]
        columns.append([fmean(run[key] for key in pretrained.DOMAINS) for run in runs])
        rows.append([network, name, str(len(runs)), *map(mean_and_deviation, columns)])
    return rows


OTHER_TABLES = {"pretrained": pretrained_rows, "blind": blind_rows}
PARTS = {"ablation": ablation_rows, "full": full_rows, "margin": margin_rows}


def section(suite, part):
    if suite in OTHER_TABLES:
        return table.markdown(OTHER_TABLES[suite]())
    if part:
        return table.markdown(PARTS[part](suite))
    rows = domain_rows if SUITES[suite].data == "pacs" else corruption_rows
    text = table.markdown(rows(suite)) if files(suite) else ""
    missing = defaultdict(list)
    for name, seed in SUITES[suite].jobs():
        if not (RESULTS / suite / f"{name}-seed{seed}.json").exists():
            missing[name].append(str(seed))
    if missing:
        names = [
            f"`{name}`" + f" (seed {', '.join(seeds)})" * (SUITES[suite].seeds[name] > 1)
            for name, seeds in missing.items()
        ]
        text += "\n" * bool(text) + f"Not run: {', '.join(names)}.\n"
    return text


def page_with_tables(text):
    return SLOT.sub(lambda slot: f"{slot[1]}\n{section(slot[2], slot[3])}\n{slot[4]}", text)


def figures(suite):
    if not files(suite):
        return
    yield "accuracy", accuracies(table.accuracy_panels(ranked_groups(suite)))
    order = list(ranked_groups(suite))
    ranked = sorted(files(suite), key=lambda path: order.index(read_result(path)["name"]))
    yield "beyond-observation", analyses.beyond_observation(ranked).figure
    if learned := files(suite, "pde+paper".__eq__):
        yield "coverage", analyses.coverage(learned[0]).figure
        if files(suite, FIXED.__contains__):
            sweep = files(suite, SWEEP.__contains__)
            yield "fixed-against-learned", analyses.fixed_against_learned(sweep).figure


if __name__ == "__main__":
    text = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(page_with_tables(text), encoding="utf-8")
    for suite in {slot[2] for slot in SLOT.finditer(text) if not slot[3]} & SUITES.keys():
        for name, figure in figures(suite) if SUITES[suite].data != "pacs" else ():
            figure.savefig(DOCS / "figures" / f"{suite}-{name}.png", dpi=90)
            print(f"wrote docs/figures/{suite}-{name}.png")
