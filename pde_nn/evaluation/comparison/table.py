"""The table of a comparison: a row for each method, with means and deviations over seeds."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from tabulate import tabulate

from pde_nn.evaluation.comparison.groups import Groups, mean_and_deviation
from pde_nn.evaluation.comparison.scores import Result, robustness_of
from pde_nn.evaluation.robustness import Robustness, UndefinedRatio

Row = list[str]
NO_VALUE = "–"


def mean_robustness(results: Sequence[Result]) -> Robustness:
    each = [robustness_of(result) for result in results]
    accuracy = {
        name: np.mean([of.accuracy[name] for of in each], axis=0).tolist()
        for name in each[0].accuracy
    }
    clean = fmean(of.clean_accuracy for of in each)
    return replace(each[0], accuracy=accuracy, clean_accuracy=clean, calibration_error={})


def columns(groups: Groups, baseline: Sequence[Result]) -> dict[str, Callable[[Result], float]]:
    """Each column's heading, and its value for one result. Those of mCE need a baseline."""
    table: dict[str, Callable[[Result], float]] = {"Clean": lambda r: r["clean_accuracy"]}
    corrupted = all("corruptions" in result for group in groups.values() for result in group)
    if corrupted:
        table |= {
            "Corrupted": lambda r: robustness_of(r).mean_accuracy(),
            "No noise": lambda r: robustness_of(r).mean_accuracy(noises=False),
            "Severity 5": lambda r: robustness_of(r).mean_accuracy(5),
        }
    if corrupted and baseline:
        base = mean_robustness(baseline)
        table |= {
            "mCE": lambda r: robustness_of(r).mce(base),
            "mCE 5": lambda r: robustness_of(r).mce(base, 5),
            "Rel. mCE": lambda r: robustness_of(r).relative_mce(base),
            "Rel. mCE 5": lambda r: robustness_of(r).relative_mce(base, 5),
        }
    table["ECE"] = lambda r: r["calibration_error"]
    if corrupted:
        table["ECE corrupted"] = lambda r: robustness_of(r).mean_calibration_error()
    return table


def accuracy_panels(groups: Groups) -> dict[str, dict[str, list[float]]]:
    return {
        heading: {name: [value(result) for result in group] for name, group in groups.items()}
        for heading, value in columns(groups, ()).items()
        if not heading.startswith("ECE")
    }


def rows(groups: Groups, baseline: Sequence[Result]) -> list[Row]:
    """The headings, then each group."""
    table = columns(groups, baseline)
    lines = [["Method", "Runs", *table, "Passes", "Minutes"]]
    for name, group in groups.items():
        cells = [_cell(value, group) for value in table.values()]
        minutes = fmean(result["training_seconds"] for result in group) / 60
        passes = group[0]["forward_passes"]
        lines.append(
            [name, str(len(group)), *cells, str(passes), f"{minutes:.{int(minutes < 10)}f}"]
        )
    return lines


def _cell(value: Callable[[Result], float], group: list[Result]) -> str:
    try:
        return mean_and_deviation([value(result) for result in group])
    except UndefinedRatio:
        return NO_VALUE


def _literal(cell: str) -> str:
    """On one line, and with nothing that Markdown or a terminal would act on."""
    plain = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", cell).split())
    return re.sub(r"[\\|<*`\[]", r"\\\g<0>", plain)


def markdown(lines: Sequence[Row]) -> str:
    """Aligned, so that it also reads well as plain text."""
    header, *body = (list(map(_literal, row)) for row in lines)
    sides = ["left", *["right"] * (len(header) - 1)]
    return tabulate(body, header, "pipe", disable_numparse=True, colalign=sides) + "\n"
