"""Holds the default `solve` and `steady_state` to their promise on many random equations.

    python benchmarks/random_equations.py --first 1000 --count 1000
    python benchmarks/random_equations.py --show 1234

References are kept by seed, and verdicts by the solver's source. So a run that was stopped
carries on, and a run after a change to the solver only solves again.
"""

import argparse
import hashlib
import json
import pickle
import signal
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np
from solver_report import write_results

from pde_nn.solvers import progress

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.solvers.judge.cases import draw  # noqa: E402
from tests.solvers.judge.verdicts import judge  # noqa: E402

progress.LONG = float("inf")  # a long solve shows no bar
OUTCOMES = ("right", "near", "wrong", "warned", "crashed")


def digest(folder):
    sources = b"".join(file.read_bytes() for file in sorted(folder.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


def cached(folder, seed):
    if not (file := folder / f"{seed}.pickle").exists():
        file.with_suffix(".part").write_bytes(pickle.dumps(draw(seed)))
        file.with_suffix(".part").replace(file)
    return pickle.loads(file.read_bytes())


def out_of_time(*_):
    raise TimeoutError("The solve passed --limit.")


def row_for(seed, case, limit):
    signal.signal(signal.SIGPROF, out_of_time)
    signal.setitimer(signal.ITIMER_PROF, limit, 0.5)  # again, if the solver swallows one
    verdict = judge(case)
    signal.setitimer(signal.ITIMER_PROF, 0)
    about = {"family": case.family, "axes": case.u.ndim, "steady": case.steady}
    return {"seed": seed, **about, "doubt": case.doubt, "redrawn": case.redrawn, **asdict(verdict)}


def quantiles(rows, name, shares):
    values = [row[name] for row in rows if row[name] is not None]
    return np.quantile(values, shares, method="nearest").tolist() if values else []


def summary_of(rows):
    return {
        "cases": len(rows),
        **{outcome: sum(row["outcome"] == outcome for row in rows) for outcome in OUTCOMES},
        "error: median, most": quantiles(rows, "share", [0.5, 1]),
        "sol.error / error: 5%, 50%, 95%": quantiles(rows, "tracking", [0.05, 0.5, 0.95]),
        "seconds: median, most": quantiles(rows, "seconds", [0.5, 1]),
        "redrawn": Counter(why for row in rows for why in row["redrawn"]),
        "schemes": Counter(row["scheme"] for row in rows if row["scheme"]),
    }


def print_summaries(summaries):
    names = list(summaries["all"])[:-2]
    print(" " * 12, *names, sep=" | ")
    for family, summary in summaries.items():
        texts = (
            " ".join(
                f"{value:.4g}" if name in names[:6] else f"{value:.2g}"
                for value in np.ravel(summary[name])
            )
            for name in names
        )
        print(f"{family:12}", *map(str.rjust, texts, map(len, names)), sep=" | ")
    for name in ("redrawn", "schemes"):
        print(f"{name}:", ", ".join(f"{n} {each}" for each, n in summaries["all"][name].items()))


def show(case):
    call = "steady_state" if case.steady else "solve"
    print(f"import numpy as np\nfrom pde_nn import Flux, Grid, Point, TransportEquation, {call}\n")
    print(f"{case.code}sol = {call}(equation, grid)", flush=True)
    print(f"# {case.family}, with a reference good to {case.doubt:.1e}")
    for name, value in asdict(judge(case)).items():
        print(f"# {name}: {value}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many seeds")
    parser.add_argument("--show", type=int, metavar="SEED", help="print its code and worst cell")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "pde-nn-random")
    parser.add_argument("--limit", type=float, default=120, help="CPU seconds for a solve")
    parser.add_argument("--write", action="store_true", help="store the summary in results/solver")
    options = parser.parse_args()
    folder = options.cache / digest(ROOT / "tests" / "solvers" / "judge")
    folder.mkdir(parents=True, exist_ok=True)
    if options.show is not None:
        return show(cached(folder, options.show))

    (log := folder / f"verdicts-{digest(ROOT / 'solvers')}-{options.limit:g}.jsonl").touch()
    lines = [line for line in log.read_text().splitlines() if line.endswith("}")]
    done, rows = {row["seed"]: row for row in map(json.loads, lines)}, []
    for seed in range(options.first, options.first + options.count):
        if (row := done.get(seed)) is None:
            row = row_for(seed, cached(folder, seed), options.limit)
            with log.open("a") as file:  # the break comes first, in case the last line was cut
                file.write("\n" + json.dumps(row))
        rows.append(row)
        if row["outcome"] != "right":
            share = "" if row["share"] is None else f"{row['share']:.1%}"
            print(
                seed, row["family"], row["outcome"], share, row["scheme"], row["note"], flush=True
            )

    families = sorted({row["family"] for row in rows})
    groups = {name: [row for row in rows if row["family"] == name] for name in families}
    summaries = {name: summary_of(each) for name, each in (groups | {"all": rows}).items()}
    print_summaries(summaries)
    if options.write:
        write_results("random", {"first": options.first, "families": summaries})
    whole = summaries["all"]
    return int(whole["wrong"] + whole["crashed"] > 0 or whole["warned"] > 0.02 * len(rows))


if __name__ == "__main__":
    sys.exit(main())
