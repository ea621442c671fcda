"""The paper's three analyses, for your own runs.

A run is its folder, what `train` returned, or a result file. Each function also takes:

- `data`: the test data; by default the first run's own.
- `module`: an instance of your own network, if the runs hold one.
- `seed`, `device` and `progress`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

from pde_nn.evaluation.comparison.coverage import UNSEEN_SHIFTS, Shift
from pde_nn.evaluation.comparison.groups import by_method
from pde_nn.evaluation.comparison.scores import Result, robustness_of, scorer
from pde_nn.plots import comparison as figures

__all__ = ["Analysis", "beyond_observation", "coverage", "fixed_against_learned"]


@dataclass(frozen=True)
class Analysis:
    """The numbers, with a list of one for each run where there are several, and their figure."""

    values: dict[str, Any] = field(repr=False)
    figure: Figure


def fixed_against_learned(runs: Iterable[Any], **options: Any) -> Analysis:
    """Accuracy on each corruption for a range of constant σ, beside the learned σ.

    Give runs of one method, such as `PDEPlusPaper()` and `PDEPlusPaper(sigma=s)` for several s.
    `source` and `limit` are as for `evaluate_corruptions`.
    """
    results = _results(runs, "corruptions", options)
    by_method(results)  # which checks that all met the same images
    by_sigma: dict[Any, list[Result]] = {}
    for result in results:
        if "prior" not in result["settings"]["method"]:
            raise ValueError(f"{result['run']} is a run of {result['name']}. Give runs of PDE+.")
        if _apart_from_sigma(result) != _apart_from_sigma(results[0]):
            raise ValueError(
                f"{result['run']} and {results[0]['run']} differ in their method, model or recipe. "
                "Give runs that differ in σ and seed alone."
            )
        by_sigma.setdefault(result["settings"]["method"]["sigma"], []).append(result)
    learned = by_sigma.pop(None, None)
    if not learned or not by_sigma:
        raise ValueError(
            f"No run has a {'constant' if learned else 'learned'} σ. Give runs of PDEPlus(), and "
            "of PDEPlus(sigma=s) for several s."
        )

    def accuracies(group: list[Result], name: str) -> list[float]:
        return [sum(robustness_of(result).accuracy[name]) / 5 for result in group]

    values = {
        name: {
            "fixed": {s: accuracies(by_sigma[s], name) for s in sorted(by_sigma)},
            "learned": accuracies(learned, name),
        }
        for name in robustness_of(learned[0]).accuracy
    }
    return Analysis(values, figures.fixed_against_learned(values))


def coverage(
    run: Any, shifts: Shift | Iterable[Shift] | Mapping[str, Shift] = UNSEEN_SHIFTS, **options: Any
) -> Analysis:
    """mean |h′ − h| / mean σ at each place, for shifts that training never saw; under 2 is covered.

    To follow it through training, train with `snapshots=`. A shift is a corruption's name, taken
    at severity 3, or a function of a batch like a prior. A result file has its own shifts.

    It takes 256 test samples. The places are the stages, and an image's gain and grain. As in the
    coverage loss, h has passed through the noise of a residual model's earlier stages, and h′ has
    not.
    """
    if not isinstance(shifts, Mapping):
        listed = [shifts] if isinstance(shifts, str) or callable(shifts) else shifts
        shifts = {s if isinstance(s, str) else f"shift {n}": s for n, s in enumerate(listed, 1)}
    (result,) = _results([run], "coverage", options | {"shifts": shifts})
    return Analysis(result["coverage"], figures.coverage(**result["coverage"]))


def beyond_observation(runs: Iterable[Any], **options: Any) -> Analysis:
    """Accuracy under rotation, blur, elastic warp, inversion and colour jitter; takes `limit`.

    The strengths are those of the authors' test script at 32 px, and lengths scale with the image:
    any angle, on black; a 5×5 Gaussian of deviation 5 px; about 2.4 px, smoothly over 5 px; half of
    the images; and a factor from 0 to 6.
    """
    groups = by_method(_results(runs, "shifts", options))
    values = {
        shift: {
            name: [result["shifts"][shift] for result in group] for name, group in groups.items()
        }
        for shift in next(iter(groups.values()))[0]["shifts"]
    }
    return Analysis(values, figures.accuracies(values))


def _apart_from_sigma(result: Result) -> list[Any]:
    settings = result["settings"]
    return [settings["method"] | {"sigma": None}, settings["model"]["name"], settings["recipe"]]


def _results(runs: Any, part: str, options: dict[str, Any]) -> list[Result]:
    if not isinstance(runs, Iterable) or isinstance(runs, str):
        runs = [runs]
    results = scorer(**{"seed": None} | options, parts=[part]).results(runs)
    for result in results:
        if part not in result:
            raise ValueError(
                f"{result['run']} has no figures for {part}. Give the folder of a run on images"
                f"{', with a learned σ' if part == 'coverage' else ''}."
            )
    return results
