"""python -m tests.faults [--rounds N] [--seed N] [FAULT...]

The faults take turns, and each round has the next seed.
"""

import argparse
import gc
import sys
import traceback
from collections import Counter
from unittest import mock

import harness.build.shards  # noqa: F401
from harness.build.planning import prepare
from harness.corpus.select import Selection
from harness.reporting.render import render_all
from harness.store.manifest import Parameters
from harness.workspace import Workspace
from tests.faults.rounds import FAULTS, play
from tests.faults.scene import NotAllowed
from tests.made_up import made_up_run
from tests.support import ROOT

parser = argparse.ArgumentParser(usage=__doc__, epilog=f"Faults: {', '.join(FAULTS)}")
parser.add_argument("faults", nargs="*", metavar="FAULT")
parser.add_argument("--rounds", type=int, default=200)
parser.add_argument("--seed", type=int, default=0, help="of the first round")
options = parser.parse_args()
if unknown := set(options.faults) - FAULTS.keys():
    parser.error(f"unknown fault {min(unknown)}. Choose from: {', '.join(FAULTS)}")

prepare(Workspace(ROOT), Parameters(selection=Selection(subsets=["l1.puppeteer"]), engines=["chrome", "lightpanda"]))
# Each round's process is a fork of this one. It finds the reports' templates compiled, and reads only its own tasks.
render_all(made_up_run([{"toy": ["fail"]}]))
mock.patch.object(Workspace, "sources", lambda workspace, folder: [workspace.root / folder]).start()
gc.freeze()
faults, results = options.faults or list(FAULTS), Counter()
for seed in range(options.seed, options.seed + options.rounds):
    fault, result, detail = faults[seed % len(faults)], "held", ""
    try:
        play(fault, seed)
    except NotAllowed as reason:
        result, detail = "not tried", f", since {reason}"
    except Exception:
        again = f"python -m tests.faults --rounds 1 --seed {seed} {fault}"
        result, detail = "broke", f"\n{traceback.format_exc(-2)}To repeat it: {again}"
    results[result] += 1
    print(f"{seed} {fault}: {result}{detail}", flush=True)
print(", ".join(f"{count} {result}" for result, count in results.items()))
sys.exit(bool(results["broke"]))
