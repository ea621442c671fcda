"""Run one of the paper's suites. Finished runs are skipped, and cut ones resume.

Several processes may work on one suite at once; each takes the next run that is free.
"""

import argparse
import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import filelock
from common import RESULTS, record
from suite_plans import GUIDED, GUIDES, REPLAYED, SUITES, Suite

import pde_nn
from pde_nn._hardware import choose_device
from pde_nn.evaluation.comparison.scores import Scorer, training_seconds
from pde_nn.evaluation.robustness import first_samples
from pde_nn.solvers import check_name
from pde_nn.vision.corruptions import BENCHMARK, SEVERITIES, writing

SIDE = 32
SNAPSHOTS = 15
SCORING_SEED = 0
STEP_COUNTS = (1, 2, 3, 4, 8, 16)
REHEARSAL = {"training_images": 8, "corrupted_images": 4, "rehearsal": True}


def train(suite, source, name, method, seed, out, device):
    """Every method reports its last epoch, so nothing is selected on any split."""
    data = pde_nn.load_dataset(source, size=SIDE, limit=suite.training_images, mirror=True)
    epochs = suite.epochs(method)
    learns_sigma = getattr(method, "sigma", 0) is None
    run = pde_nn.train(
        data,
        suite.model_for(name),
        method,
        epochs=epochs,
        lr=suite.rates.get(name),
        validation=0,
        seed=seed,
        out=out,
        resume=True,
        snapshots=max(epochs // SNAPSHOTS, 1) if learns_sigma else 0,
        progress=sys.stderr.isatty(),
        device=device,
        cuda_graph=name in REPLAYED and choose_device(device).type == "cuda",
    )
    return run, data


def corrupted_sets(data, folder):
    """Made once for all runs, since that takes as long as scoring them. CIFAR-10's fill 2.3 GB."""
    with filelock.FileLock(f"{folder}.lock"):
        if not folder.exists():
            plan = writing.Plan(BENCHMARK, SEVERITIES, SCORING_SEED)
            writing.write_arrays(data, plan, folder, limit=None, overwrite=False, progress=False)
    return folder


def on_corruptions(suite, name, seed, out, device):
    run, data = train(suite, suite.data, name, suite.method(name), seed, out, device)
    if suite.rehearsal:
        data = replace(data, test=first_samples(data.test, suite.corrupted_images), validation=None)
    scorer = Scorer(
        seed=SCORING_SEED,
        data=data,
        source=suite.corruptions,
        limit=suite.corrupted_images,
        device=device,
    )
    (result,) = scorer.results([run])
    if name in suite.in_full:
        stored = corrupted_sets(data, out.parent / "corrupted")
        in_full = pde_nn.evaluate_corruptions(run.model, data, source=stored, seed=SCORING_SEED)
        result["in_full"] = {"samples": in_full.samples, "accuracy": in_full.accuracy}
    if data.validation:
        metrics = pde_nn.evaluate(run.model, data.validation, seed=SCORING_SEED)
        result["validation_accuracy"] = round(metrics.accuracy, 2)
    if suite.model_for(name) == "continuous":
        result["accuracy_by_steps"] = {
            steps: round(pde_nn.evaluate(run.model, data, steps=steps).accuracy, 2)
            for steps in STEP_COUNTS
        }
    return result


def on_domains(suite, name, seed, out, device):
    """Each domain in turn is the source, and the mean of the other three is its score."""
    accuracy, seconds, settings = {}, 0, {}
    for source, guide in GUIDES.items():
        method = pde_nn.methods.PDEPlusGuided(guide=guide) if name == GUIDED else suite.method(name)
        run, _ = train(suite, f"pacs/{source}", name, method, seed, out / source, device)
        accuracy[source] = {}
        for target in (domain for domain in GUIDES if domain != source):
            for_target = pde_nn.load_dataset(f"pacs/{target}", like=run.model.schema)
            parts = [part for part in (for_target.train, for_target.validation) if part]
            scores = [
                pde_nn.evaluate(
                    run.model, first_samples(p, suite.corrupted_images), seed=SCORING_SEED
                )
                for p in parts
            ]
            mean = fmean([s.accuracy for s in scores], [s.samples for s in scores])
            accuracy[source][target] = round(mean, 2)
        seconds += training_seconds(run.history)
        settings[source] = {k: v for k, v in run.settings.items() if k != "data_origin"}
    return {
        "target_accuracy": round(fmean(fmean(row.values()) for row in accuracy.values()), 2),
        "accuracy": accuracy,
        "paths": scores[0].paths,
        "forward_passes": scores[0].forward_passes,
        "training_seconds": round(seconds, 1),
        "settings": settings,
    }


@dataclass(frozen=True)
class Place:
    """A suite, and where its checkpoints and results go."""

    title: str
    suite: Suite
    runs: Path
    results: Path

    def job(self, name, seed):
        return f"{self.title}/{name}-seed{seed}"

    def result(self, name, seed):
        return self.results / f"{self.job(name, seed)}.json"


def place_of(title, given):
    if not given.rehearse:
        return Place(title, SUITES[title], given.runs, given.results)
    warnings.filterwarnings("ignore", ".*no training sample")
    suite = replace(SUITES[title], **REHEARSAL)
    return Place(f"{title}-rehearsal", suite, given.runs, given.runs / "results")


def run_job(place, name, seed, device=None):
    job = place.job(name, seed)
    (place.runs / place.title).mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(place.runs / f"{job}.lock").acquire(timeout=0)
    except filelock.Timeout:
        print(f"{job}: another process has it", flush=True)
        return
    with lock:
        if place.result(name, seed).exists():
            print(f"{job}: done", flush=True)
            return
        print(f"{job}: running", flush=True)
        measure = on_domains if place.suite.data == "pacs" else on_corruptions
        result = measure(place.suite, name, seed, place.runs / job, device)
        record(job, result | {"name": name}, place.results, show=False)
        figures = (f"{k} {v:.2f}" for k, v in result.items() if k.endswith("_accuracy"))
        print(f"{job}: {', '.join(figures)}", flush=True)


def add_shared_options(parser):
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="for the checkpoints")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument(
        "--rehearse", action="store_true", help="two steps on a few images; results go under RUNS"
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("only", nargs="*", metavar="METHOD[:SEED]", help="by default, all runs")
    parser.add_argument("--data", help="a folder with the suite's images, in place of its archive")
    add_shared_options(parser)
    given = parser.parse_args(arguments)
    place = place_of(given.suite, given)
    suite = replace(place.suite, data=given.data or place.suite.data)
    place = replace(place, suite=suite)
    try:
        jobs = [] if given.only else suite.jobs()
        for wanted in given.only:
            name, _, seed = wanted.partition(":")
            check_name("method", name, suite.known())
            jobs += [(name, s) for s in ([int(seed)] if seed else range(suite.seeds.get(name, 1)))]
        for name, seed in jobs:
            run_job(place, name, seed)
    except (ValueError, OSError, FloatingPointError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
