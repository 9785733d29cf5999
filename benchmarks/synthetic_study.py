"""Cost against the number of experiments under four policies, on random six-gene networks.

python -m benchmarks.synthetic_study [FIGURE] [NETWORKS]
"""

import sys
import time

import numpy as np
from matplotlib.figure import Figure

import mocu
from benchmarks import networks
from mocu.planning.design import POLICIES

SETS, UNKNOWN, MIN_FALL = 50, 5, 0.4


def curves_of(seed):
    """(policies, experiments + 1): the mean cost over the sets; None if blocks do too little."""
    rng = np.random.default_rng(seed)
    signs = networks.random_signs(rng, 6, connected=False)
    study, here = networks.study(signs, perturbation=0.001), {"actors": 0, "cache": False}
    known = mocu.run(study, **here)
    if known.robust.expected_cost >= (1 - MIN_FALL) * known.operators["none"]:
        return None
    curves, edges = [], networks.edge_names(signs)
    for _ in range(SETS):
        study["model"]["uncertain"] = rng.choice(edges, UNKNOWN, replace=False).tolist()
        found = mocu.simulate(study, **here).policies
        curves.append([found[policy].cost for policy in POLICIES])
    return np.mean(curves, axis=0)


def main(output="synthetic_study.png", count=1000):
    start = time.perf_counter()
    with mocu.connect(name="synthetic study") as backend:
        found = backend.map(curves_of, range(int(count)), "networks")
    kept = np.array([curves for curves in found if curves is not None])
    print(f"Kept {len(kept)} of {count} networks, {SETS} sets each.")
    # Networks differ far more than policies do, so the errors are those of the paired gap to DP.
    errors = (kept - kept[:, :1]).std(axis=0, ddof=1) / np.sqrt(len(kept))
    axes = (figure := Figure((6, 3.6), dpi=130, layout="constrained")).add_subplot()
    for policy, mean, error, marker in zip(
        POLICIES, kept.mean(axis=0), errors, "os^v", strict=True
    ):
        print(f"{policy:8}", *(f"{cost:.4f}" for cost in mean), f"± {error.max():.5f}")
        axes.errorbar(range(UNKNOWN + 1), mean, error, marker=marker, markersize=4, label=policy)
    axes.set(xlabel="experiments", ylabel="mean undesirable mass")
    axes.legend(frameon=False)
    figure.savefig(output)
    print(f"Wrote {output} after {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
