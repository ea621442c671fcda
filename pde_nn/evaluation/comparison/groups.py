"""Results that differ only in their seed, taken together."""

import json
from collections import Counter
from collections.abc import Iterable
from statistics import fmean, stdev

from pde_nn.evaluation.comparison.scores import Result

Groups = dict[str, list[Result]]


def by_method(results: Iterable[Result]) -> Groups:
    """Groups under their method's name, with a run's name added where two would share one."""
    results, groups = list(results), Groups()
    for result in results:
        if (mine := _test_sets(result)) != (first := _test_sets(results[0])):
            raise ValueError(
                f"{result['run']} was scored on {mine}, but {results[0]['run']} on {first}. Score "
                "all runs on the same images, by giving their folders."
            )
        # Two runs with one seed must differ in something that their settings do not show.
        identity, seed = _identity(result), result["settings"]["seed"]
        while any(other["settings"]["seed"] == seed for other in groups.get(identity, ())):
            identity += "'"
        groups.setdefault(identity, []).append(result)
    names = Counter(group[0]["name"] for group in groups.values())
    labelled: Groups = {}
    for group in groups.values():
        name = group[0]["name"]
        label = name if names[name] == 1 else f"{name} ({group[0]['run']})"
        labelled[f"{label} #{len(labelled) + 1}" if label in labelled else label] = group
    return labelled


def mean_and_deviation(values: list[float]) -> str:
    deviation = f" ± {stdev(values):.1f}" if len(values) > 1 else ""
    return f"{fmean(values):.1f}{deviation}"


def _identity(result: Result) -> str:
    settings = result["settings"]
    # Noise2Net draws its layout from the seed.
    method = {key: value for key, value in settings["method"].items() if key != "layout"}
    parts = [result["name"], method, settings["model"], settings["recipe"], settings["data_name"]]
    return json.dumps([*parts, settings["data"]["train_samples"]], sort_keys=True)


def _test_sets(result: Result) -> str:
    text = f"{result['samples']:,} samples of {result['test_data']}"
    if corrupted := result.get("corruptions"):
        text += f" and {corrupted['samples']:,} {corrupted['source']} corrupted ones"
    return text
