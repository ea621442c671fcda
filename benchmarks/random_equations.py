"""Holds the default `solve` against paths on many random equations.

    python benchmarks/random_equations.py --seeds 2000

Path estimates are kept by seed, and verdicts by the solver's source. So a run that was stopped
carries on, and a run after a change to the solver only solves again.
"""

import argparse
import hashlib
import json
import signal
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from pde_nn import Grid, TransportEquation, solve  # noqa: E402
from pde_nn.checkpoints.files import write_bytes  # noqa: E402
from tests.solvers import random_equations as cases  # noqa: E402


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def cached_paths(folder, case, cells, paths):
    file = folder / f"{case.seed}-{digest(f'{case}{case.cells}{cells}{paths}')}.json"
    if not file.exists():
        left, _ = signal.setitimer(signal.ITIMER_PROF, 0)  # the limit is for the solver alone
        write_bytes(file, json.dumps(cases.along_paths(case, cells, paths)).encode())
        signal.setitimer(signal.ITIMER_PROF, left)
    return json.loads(file.read_text())


def out_of_time(*_):
    raise TimeoutError


def verdict_on(case, estimate, limit):
    signal.setitimer(signal.ITIMER_PROF, limit)
    try:
        return cases.judge(case, estimate)
    except TimeoutError:
        return cases.Verdict("slow", f"Its solves took over {limit:g} s.\n", seconds=limit)
    except Exception as error:  # one case must not end the run
        return cases.Verdict("raised", f"{error!r}\n")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def summarise(rows):
    for name in ("outcome", "scheme"):
        counts = Counter(row[name] for row in rows if row[name]).most_common()
        print(f"{name}s:", ", ".join(f"{count} {value}" for value, count in counts))
    for note, count in Counter(note[:70] for row in rows for note in row["notes"]).most_common(5):
        print(f"warned {count} times: {note}")
    slowest = sorted(rows, key=lambda row: -row["seconds"])[:8]
    print("slowest:", ", ".join(f"seed {row['seed']} {row['seconds']:.1f} s" for row in slowest))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=2000, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--only", type=int, nargs="+", help="these seeds, and no others")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "pde-nn-random")
    parser.add_argument("--limit", type=float, default=60, help="CPU seconds for a case's solves")
    parser.add_argument("--paths-only", action="store_true", help="fill the cache, solve nothing")
    options = parser.parse_args()
    seeds = options.only or range(options.first, options.first + options.seeds)
    options.cache.mkdir(parents=True, exist_ok=True)
    estimate = partial(cached_paths, options.cache)
    if options.paths_only:
        for seed in seeds:
            try:
                cases.first_look(cases.draw(seed), estimate)
            except (ValueError, FloatingPointError) as error:
                print(f"seed {seed}: {error!r}", flush=True)
        return 0

    sources = [*sorted((ROOT / "solvers").rglob("*.py")), Path(cases.__file__)]
    version = digest("".join(file.read_text() for file in sources) + str(options.limit))
    (log := options.cache / f"verdicts-{version}.jsonl").touch()
    lines = [line for line in log.read_text().splitlines() if line.endswith("}")]
    rows = {row["seed"]: row for row in map(json.loads, lines)}
    signal.signal(signal.SIGPROF, out_of_time)
    solve(TransportEquation("-y, x", 0.3, terminal="x"), Grid((-1, 1), (-1, 1), 16))  # compiles
    failures = 0
    for seed in seeds:
        case = cases.draw(seed)
        if seed not in rows:
            rows[seed] = {"seed": seed, **asdict(verdict_on(case, estimate, options.limit))}
            with log.open("a") as file:
                file.write("\n" + json.dumps(rows[seed]))
        if (row := rows[seed])["outcome"] not in ("right", "warned"):
            failures += 1
            why = "".join(f"# {line}\n" for line in row["why"].splitlines())
            print(f"# seed {seed}: {row['outcome']} {row['scheme']}\n{case}\n{why}", flush=True)
    summarise([rows[seed] for seed in seeds])
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
