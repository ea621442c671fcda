"""Fine-tune pretrained networks on a few PACS photographs, with and without diffusion.

Finished runs are skipped, and cut ones resume. `--rates` tries plain fine-tuning at other learning
rates, and scores those on validation photographs alone.
"""

import argparse
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, product
from pathlib import Path

import numpy as np
from common import RESULTS, record

import pde_nn
from pde_nn.data import Split
from pde_nn.data.lazy import take
from pde_nn.vision.corruptions import BENCHMARK, EXTRAS, SEVERITIES


@dataclass(frozen=True)
class Plan:
    model: str
    side: int
    epochs: int
    batch_size: int = 16


PLANS = {
    "resnet-18": Plan("hub:microsoft/resnet-18", side=96, epochs=6),
    "dinov2-small": Plan("hub:facebook/dinov2-small", side=70, epochs=2),
}
METHODS, SEEDS = ("erm", "pde+control", "pde+"), range(3)
DOMAINS = ("art_painting", "cartoon", "sketch")
# Places in a fixed shuffle of each class. The smallest class has 182 photographs.
TRAINING, VALIDATION, TEST = slice(0, 40), slice(40, 80), slice(80, 155)
CLEAN_TEST, OTHER_DOMAIN = slice(80, 120), slice(0, 40)


@cache
def domain(name, side):
    data = pde_nn.load_dataset(f"pacs/{name}", size=side)
    return replace(data, validation=None, test=None)


def share(data, places):
    labels = data.train.y
    order = np.random.default_rng(0).permutation(len(labels))
    rows = [order[labels[order] == label][places] for label in np.unique(labels)]
    return take(data.train, np.concatenate(rows))


def corrupted(split, names):
    """Each picture under one corruption and severity, which take turns."""
    turns = enumerate(zip(split.x[:], cycle(product(SEVERITIES, names))))
    x = [pde_nn.corrupt(one[None], name, level, seed=n) for n, (one, (level, name)) in turns]
    return Split(np.concatenate(x), split.y)


@cache
def validation_sets(side):
    clean = share(domain("photo", side), VALIDATION)
    return {"clean": clean, "corrupted": corrupted(clean, EXTRAS)}


@cache
def scoring_sets(side):
    photos = domain("photo", side)
    return {
        "clean": share(photos, CLEAN_TEST),
        "corrupted": corrupted(share(photos, TEST), BENCHMARK),
        **{name: share(domain(name, side), OTHER_DOMAIN) for name in DOMAINS},
    }


def measure(plan, method, seed, rate, sets, out):
    photos = domain("photo", plan.side)
    run = pde_nn.train(
        replace(photos, train=share(photos, TRAINING)),
        plan.model,
        method,
        epochs=plan.epochs,
        batch_size=plan.batch_size,
        lr=rate,
        validation=0,
        seed=seed,
        out=out,
        resume=True,
        progress=False,
    )
    settings = {key: value for key, value in run.settings.items() if key != "data_origin"}
    options = settings["model"]["options"]
    return {
        "name": method,
        "accuracy": {
            name: round(pde_nn.evaluate(run.model, split).accuracy, 2)
            for name, split in sets.items()
        },
        "samples": {name: len(split) for name, split in sets.items()},
        "transformers": options["configuration"]["transformers_version"],
        "settings": settings | {"model": {k: options[k] for k in ("source", "size", "gain")}},
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=PLANS, default=list(PLANS))
    parser.add_argument("--rates", nargs="+", type=float)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="for the checkpoints")
    parser.add_argument("--results", type=Path, default=RESULTS)
    given = parser.parse_args(arguments)
    jobs = [(f"{name}-seed{seed}", name, seed, None) for seed in SEEDS for name in METHODS]
    if given.rates:
        jobs = [(f"rates/erm-{rate:g}", "erm", 0, rate) for rate in given.rates]
    for network, (title, method, seed, rate) in product(given.networks, jobs):
        job, plan = f"pretrained/{network}/{title}", PLANS[network]
        if not (given.results / f"{job}.json").exists():
            sets = (validation_sets if given.rates else scoring_sets)(plan.side)
            result = measure(plan, method, seed, rate, sets, given.runs / job)
            record(job, result, given.results, show=False)
            print(job, result["accuracy"], flush=True)


if __name__ == "__main__":
    main()
