"""Run one of the paper's suites. Finished runs are skipped, and cut ones resume.

Several processes may work on one suite at once; each takes the next run that is free.
"""

import argparse
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import filelock
from common import RESULTS, record
from suite_plans import GUIDED, GUIDES, SUITES

import pde_nn
from pde_nn.evaluation.comparison.scores import Scorer, training_seconds
from pde_nn.evaluation.robustness import first_samples
from pde_nn.solvers import check_name

SIDE = 32
SNAPSHOTS = 15
SCORING_SEED = 0
STEP_COUNTS = (2, 4, 8, 16)
REHEARSAL = {"training_images": 8, "corrupted_images": 4, "views": None}


def train(suite, source, model, method, seed, out, rehearse):
    """Every method reports its last epoch, so nothing is selected on any split."""
    data = pde_nn.load_dataset(source, size=SIDE, limit=suite.training_images)
    epochs = 2 if rehearse else suite.epochs(method)
    learns_sigma = getattr(method, "sigma", 0) is None
    run = pde_nn.train(
        data,
        model,
        method,
        epochs=epochs,
        validation=0,
        seed=seed,
        out=out,
        resume=True,
        snapshots=max(epochs // SNAPSHOTS, 1) if learns_sigma else 0,
        progress=sys.stderr.isatty(),
    )
    return run, data


def on_corruptions(suite, name, seed, out, rehearse):
    model, method = suite.model_for(name), suite.method(name)
    run, data = train(suite, suite.data, model, method, seed, out, rehearse)
    if rehearse:
        data = replace(data, test=first_samples(data.test, suite.corrupted_images), validation=None)
    scorer = Scorer(
        seed=SCORING_SEED, data=data, source=suite.corruptions, limit=suite.corrupted_images
    )
    (result,) = scorer.results([run])
    if data.validation:
        metrics = pde_nn.evaluate(run.model, data.validation, seed=SCORING_SEED)
        result["validation_accuracy"] = round(metrics.accuracy, 2)
    if model == "continuous":
        result["accuracy_by_steps"] = {
            steps: round(pde_nn.evaluate(run.model, data, steps=steps).accuracy, 2)
            for steps in STEP_COUNTS
        }
    return result


def on_domains(suite, name, seed, out, rehearse):
    """Each domain in turn is the source, and the mean of the other three is its score."""
    accuracy, seconds, settings = {}, 0, {}
    for source, guide in GUIDES.items():
        method = pde_nn.methods.PDEPlusGuided(guide=guide) if name == GUIDED else suite.method(name)
        model = suite.model_for(name)
        run, _ = train(suite, f"pacs/{source}", model, method, seed, out / source, rehearse)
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


def run_suite(title, jobs, runs, results, rehearse):
    suite = replace(SUITES[title], **REHEARSAL) if rehearse else SUITES[title]
    if rehearse:
        title, results = f"{title}-rehearsal", runs / "results"
    (runs / title).mkdir(parents=True, exist_ok=True)
    for name, seed in jobs:
        job = f"{title}/{name}-seed{seed}"
        try:
            lock = filelock.FileLock(runs / f"{job}.lock").acquire(timeout=0)
        except filelock.Timeout:
            print(f"{job}: another process has it", flush=True)
            continue
        with lock:
            if (results / f"{job}.json").exists():
                print(f"{job}: done", flush=True)
                continue
            print(f"{job}: running", flush=True)
            measure = on_domains if suite.data == "pacs" else on_corruptions
            result = measure(suite, name, seed, runs / job, rehearse)
            record(job, result | {"name": name}, results, show=False)
            figures = (f"{k} {v:.2f}" for k, v in result.items() if k.endswith("_accuracy"))
            print(f"{job}: {', '.join(figures)}", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("only", nargs="*", metavar="METHOD[:SEED]", help="by default, all runs")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="for the checkpoints")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument(
        "--rehearse", action="store_true", help="two steps on a few images; results go under RUNS"
    )
    given = parser.parse_args(arguments)
    suite = SUITES[given.suite]
    if given.rehearse:
        warnings.filterwarnings("ignore", ".*no training sample")
    try:
        jobs = [] if given.only else suite.jobs()
        for wanted in given.only:
            name, _, seed = wanted.partition(":")
            check_name("method", name, suite.known())
            jobs += [(name, s) for s in ([int(seed)] if seed else range(suite.seeds.get(name, 1)))]
        run_suite(given.suite, jobs, given.runs, given.results, given.rehearse)
    except (ValueError, OSError, FloatingPointError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
