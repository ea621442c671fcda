"""Train and score the paper's settings, and print them beside its figures.

Each device takes the next run that is free. Stop it at any time: the same command goes on.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import published
import torch
from suite import SIDE, add_shared_options, place_of, run_job
from suite_plans import FIXED, SUITES
from suite_report import domain_rows, files

import pde_nn
from pde_nn._hardware import choose_device
from pde_nn.evaluation.comparison import table
from pde_nn.evaluation.comparison.groups import by_method
from pde_nn.evaluation.comparison.scores import read_result
from pde_nn.solvers import check_count, check_name
from pde_nn.vision.corruptions.stored import open_corrupted

TITLES = (*published.PUBLISHED, "pacs")


def planned_jobs(titles, methods, seeds):
    """Every first seed comes before any second, so that the whole table fills early."""
    known = {name: None for title in titles for name in SUITES[title].seeds if name not in FIXED}
    wanted = [check_name("method", name, known) for name in methods] or known
    jobs = [
        (title, name, seed)
        for title in titles
        for name, seed in SUITES[title].jobs()
        if name in wanted and seed < seeds
    ]
    return sorted(jobs, key=lambda job: job[2])


def fetch_data(suite):
    """Before any training, so that a missing set shows at once, and each is downloaded once."""
    data = pde_nn.load_dataset(suite.data, size=SIDE, limit=suite.training_images)
    if suite.data != "pacs":
        open_corrupted(suite.corruptions, data.schema)


def work(jobs, threads, device):
    """Returns what went wrong. One method that diverges must not hold up the others."""
    torch.set_num_threads(threads)
    faults = []
    for place, name, seed in jobs:
        try:
            run_job(place, name, seed, device)
        except (ValueError, FloatingPointError, torch.OutOfMemoryError) as error:
            faults.append(f"{place.job(name, seed)}: {error}")
            print(faults[-1], flush=True)
    return faults


def share_out(jobs, devices):
    task = partial(work, jobs, max(torch.get_num_threads() // len(devices), 1))
    if len(devices) == 1:
        return task(devices[0])
    # CUDA does not survive a fork.
    with ProcessPoolExecutor(len(devices), get_context("spawn")) as pool:
        return [fault for faults in pool.map(task, devices) for fault in faults]


def train_missing(jobs, places, devices):
    missing = [job for job in jobs if not places[job[0]].result(*job[1:]).exists()]
    faults = {}
    for title in dict.fromkeys(title for title, _, _ in missing):
        try:
            fetch_data(places[title].suite)
        except (ValueError, OSError) as error:
            faults[title] = f"{title} is left out: {error}"
            print(faults[title], flush=True)
    ready = [(places[title], name, seed) for title, name, seed in missing if title not in faults]
    return [*faults.values(), *dict.fromkeys(share_out(ready, devices) if ready else ())]


def rows_beside_published(title, paths, names):
    groups = by_method(map(read_result, paths))
    headings, *rows = table.rows(groups, groups.get("erm", [])) if groups else [[]]
    measured = {row[0]: dict(zip(headings, row, strict=True)) for row in rows}
    lines = [["Method", "Runs", *(cell for c in published.COLUMNS for cell in (c, "Paper"))]]
    for name in dict.fromkeys([*names, *measured]):
        ours = measured.get(name, {})
        lines.append([name, ours.get("Runs", "0")])
        for column in published.COLUMNS:
            lines[-1] += [ours.get(column, table.NO_VALUE), published.cell(title, name, column)]
    return lines


def report(title, place, jobs):
    own = [job[1:] for job in jobs if job[0] == title]
    done = sum(place.result(*job).exists() for job in own)
    print(f"\n## {place.title}: {done} of {len(own)} runs\n")
    if title in published.PUBLISHED:
        paths = files(place.title, results=place.results)
        print(table.markdown(rows_beside_published(title, paths, [name for name, _ in own])))
    else:
        if files(place.title, results=place.results):
            print(table.markdown(domain_rows(place.title, place.results)))
        print("The paper's figures for PACS, in its Table 2, are not quoted here.")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=TITLES, default=TITLES)
    parser.add_argument("--methods", nargs="+", default=(), help="by default, all")
    parser.add_argument("--seeds", type=int, default=3, help="at most so many for a method")
    parser.add_argument("--devices", nargs="+", help="such as cuda:0 cuda:2; by default every GPU")
    parser.add_argument("--print-only", action="store_true", help="train nothing")
    add_shared_options(parser)
    given = parser.parse_args(arguments)
    places = {title: place_of(title, given) for title in given.suites}
    try:
        jobs = planned_jobs(places, given.methods, check_count("seeds", given.seeds))
        wanted = given.devices or [f"cuda:{n}" for n in range(torch.cuda.device_count())] or [None]
        devices = [str(choose_device(device)) for device in wanted]
        if devices == ["cpu"] and not (given.devices or given.rehearse or given.print_only):
            raise ValueError(
                f"There is no GPU, and these {len(jobs)} runs would take a CPU days each. Try "
                "--rehearse, or insist with --devices cpu."
            )
        faults = [] if given.print_only else train_missing(jobs, places, devices)
        for title, place in places.items():
            report(title, place, jobs)
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")
    if given.rehearse:
        print("A rehearsal takes two steps on a few images, so its figures mean nothing.")
    if faults:
        sys.exit("\n".join(f"error: {fault}" for fault in faults))


if __name__ == "__main__":
    main()
