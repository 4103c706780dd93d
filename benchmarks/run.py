"""Check that sdelab and each peer agree, time them in turn, and print the ratios as tables.

Words on the command line select jobs, by name or by file: ``make bench JOBS="smoother CIR"``.
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections import defaultdict

import linear  # noqa: F401 (importing a file registers its jobs)
import monte_carlo  # noqa: F401
import numpy as np
import oscillator  # noqa: F401
from jobs import JOBS, MODEL, NOISE, data

import sdelab

FEWEST, MOST, PATIENCE = 3, 9, 1.0  # records to a figure: no more are begun after a second


def seconds(function, calls=1):
    """Return the processor time of one call, and its result."""
    start = time.process_time()
    for _ in range(calls):
        result = function()
    return (time.process_time() - start) / calls, result


def race(ours, theirs, agree):
    """Return the two times on one record. Quick calls alternate, in batches of about 10 ms."""
    once, results = zip(seconds(ours), seconds(theirs))
    agree(*results)
    if sum(once) > 0.2:
        return once
    calls = [int(0.01 / (cost + 1e-6)) + 1 for cost in once]
    return np.median([[seconds(*pair)[0] for pair in zip((ours, theirs), calls)] for _ in "123"], 0)


def measure(make, size):
    """Return sdelab's time, the peer's, and their ratio: each a median over the records."""
    start, rows = time.process_time(), []
    for record in range(MOST):
        if record >= FEWEST and time.process_time() - start > PATIENCE:
            break
        ours, theirs = race(*make(size, record))
        rows.append((ours, theirs, theirs / ours))
    return np.median(rows, axis=0)


def rounded(x):
    return f"{float(f'{x:.2g}'):,g}"


def table(header, rows):
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def size_label(size):
    return {10**4: "10⁴", 10**5: "10⁵", 10**6: "10⁶"}.get(size, f"{size:,}")


def compare(words):
    """Run the chosen jobs, and yield a table of ratios for each file and unit of size."""
    found = defaultdict(dict)
    for name, peer, sizes, unit, make in JOBS:
        file = getattr(make, "func", make).__module__
        if words and not any(word in name or word == file for word in words):
            continue
        print(f"\n{name}, against {peer}")
        ratios = found[file, unit][name, peer] = {}
        for size in sizes:
            ours, theirs, ratio = measure(make, size)
            ratios[size] = rounded(ratio)
            print(f"{size:>9,} {ours * 1e3:11.3f} ms {theirs * 1e3:11.3f} ms {ratio:7.2f}x")
    for (_, unit), rows in found.items():
        sizes = sorted(set().union(*rows.values()))
        first, *others = map(size_label, sizes)
        yield table(
            ["job", "peer", f"{first} {unit}", *others],
            [[*names, *(row.get(size, "") for size in sizes)] for names, row in rows.items()],
        )


def long_series(n=10**7):
    t, x = data(n, 0, "jittered")
    y = x + np.random.default_rng(0).normal(0, NOISE, n)
    rows = []
    for name, call, arguments in [
        ("`simulate`", sdelab.simulate, (MODEL, t, 0)),
        ("`loglik`, with noise", sdelab.loglik, (MODEL, t, y, NOISE)),
        ("`smooth`", sdelab.smooth, (MODEL, t, y, NOISE)),
        ("`fit`", sdelab.fit, (sdelab.OU, t, x)),
        ("`fit`, with unknown noise", sdelab.fit, (sdelab.OU, t, y, "fit")),
    ]:
        tracemalloc.start()
        cost, _ = seconds(functools.partial(call, *arguments))
        rows.append([name, rounded(cost), f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"])
        tracemalloc.stop()
    return table([f"call, on {n:,} readings", "seconds", "peak memory beyond the data"], rows)


def import_time():
    """Time the import from compiled files, as pip installs them."""
    code = "import numpy; from time import process_time as c; t = c(); import sdelab; print(c()-t)"
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        runs = [subprocess.check_output([sys.executable, "-c", code], env=env) for _ in range(5)]
    return f"`import sdelab` takes {rounded(np.median(np.float64(runs)))} s beyond NumPy."


def interval_time(n):
    def fit_and_interval(record):
        t, y = data(n, record, "jittered", model=sdelab.OU(20 / n, 0, 1))
        return seconds(lambda: sdelab.fit(sdelab.OU, t, y).interval("rate"))[0]

    cost = rounded(1e3 * np.median([fit_and_interval(record) for record in range(5)]))
    return f"A fit with the default interval for its rate takes {cost} ms on {n:,} points."


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' optimisers warn as they stray
    sys.stdout.reconfigure(line_buffering=True)
    print("Columns: size, sdelab, the peer, and how many times faster sdelab is.")
    report = list(compare(sys.argv[1:]))
    if not sys.argv[1:]:
        report += [long_series(), import_time(), interval_time(100), interval_time(10**5)]
    print("", *report, sep="\n\n")
