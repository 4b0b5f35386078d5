# SPDX-License-Identifier: BSD-3-Clause
"""Measures the rows of docs/performance.md. Each is a ratio, with the contenders alternating.

The exit status is 3 if a row falls short of its goal, and else 77 if one was skipped. With --json
those verdicts are in the output instead, as "met" and "skipped". A --quick trial gives none.
"""
import argparse
import importlib
import json
import sys
import time

import harness
import publish
from rows import ROWS, Skip, falls_short

# Importing one declares its rows.
MODULES = ["against_stock", "against_kernel", "copy_modes", "small_frames", "work_kept"]
ROUNDS = 9


def parse_arguments(known):
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__,
        epilog="The other benchmarks are `./dev bench NAME [--help]`, where NAME is asleep, "
               "generator, idle, lossy, paths, resident, results or run (row P22).")
    parser.add_argument("ids", nargs="*", metavar="ID", type=str.upper,
                        help=f"of {', '.join(known)}; all by default")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--rounds", type=int, default=ROUNDS, metavar="N",
                        help=f"rounds for each row ({ROUNDS}); with fewer than "
                             f"{publish.MIN_ROUNDS}, an interval is only their range")
    parser.add_argument("--quick", action="store_true", help="a few short rounds, as a trial")
    parser.add_argument("--publish", type=argparse.FileType(), nargs="?", const=True,
                        metavar="FILE", help="put this run into docs/performance.md; or measure "
                                             "nothing, and put an earlier run's JSON there")
    arguments = parser.parse_intermixed_args()
    arguments.ids = [part for word in arguments.ids for part in word.split(",") if part]
    for identifier in set(arguments.ids) - set(known):
        parser.error(f"there is no row {identifier}; choose from {', '.join(known)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.publish is True and (arguments.ids or arguments.quick or
                                      arguments.rounds < ROUNDS):
        parser.error("--publish takes a whole run, without IDs, --quick or fewer rounds")
    return arguments


def measure(bench, row):
    entry = {"id": row.id, "work": row.work, "against": row.against, "target": row.target}
    started_at = time.monotonic()
    try:
        found = row.measure(bench)
    except Skip as reason:
        return {**entry, "ratio": None, "skipped": str(reason)}
    entry = {"also": [], **found, **entry, "seconds": time.monotonic() - started_at}
    return {**entry, "met": not any(map(falls_short, [entry, *entry["also"]]))}


def describe(entry):
    text = f"{publish.estimate(entry)}: {publish.figures(entry)}"
    if "target" not in entry:
        return text
    return f"{text}; {'FALLS SHORT of' if falls_short(entry) else 'meets'} {entry['target']}"


def show(entry, stream):
    if "skipped" in entry:
        print(f"{entry['id']:<4}skipped: {entry['skipped']}", file=stream)
        return
    print(f"{entry['id']:<4}{entry['work']}, against {entry['against']}\n"
          f"    {describe(entry)}", file=stream)
    for other in entry["also"]:
        print(f"    {other['label']}: {describe(other)}", file=stream)
    stream.flush()


def main():
    for module in MODULES:
        importlib.import_module(module)
    known = sorted(ROWS, key=lambda identifier: int(identifier[1:]))
    arguments = parse_arguments(known)
    if arguments.publish not in (None, True):
        publish.write_page(json.load(arguments.publish), known)
        return 0

    stream = sys.stderr if arguments.json else sys.stdout
    with harness.open_bench(arguments.quick, arguments.rounds) as bench:
        machine = bench.machine()
        print(f"{machine['CPU']}\nNo NIC takes part: the 82599 is a software model. A ratio is the "
              f"median of the rounds (95% interval).\n", file=stream, flush=True)
        rows = []
        for identifier in dict.fromkeys(arguments.ids or known):
            rows.append(measure(bench, ROWS[identifier]))
            show(rows[-1], stream)
    run = {"cpu": machine["CPU"], "machine": machine, "quick": arguments.quick, "rows": rows}
    if arguments.json:
        print(json.dumps(run), flush=True)
    if arguments.publish:
        publish.write_page(run, known)
    if arguments.json or arguments.quick:
        return 0
    return harness.exit_status([entry.get("met") for entry in rows])


if __name__ == "__main__":
    sys.exit(main())
