"""Doubts, interventions, constraints and marker experiments, against the dense twin."""

import numpy as np
import pytest
from scipy import stats

import mocu
from tests.networks import twin
from tests.networks.cell_cycle import close

EDGES = [(1, 0, 1), (2, 0, -1), (0, 1, 1), (2, 1, 1), (3, 1, -1), (1, 2, 1), (3, 2, -1), (0, 3, -1)]
NETWORK = twin.network_of(EDGES, 4)


def activity(edges=EDGES, off=0, on=0):
    update = twin.majority_update(edges, 4) & ~off | on
    return twin.steady_state(twin.transitions(update, 0.01)) @ twin.bits(4)


def run(**keys):
    return mocu.run(twin.study(NETWORK, **keys))


def test_priors_on_a_sign_an_edge_and_a_new_edge():
    doubts = [
        {"edge": "g1 -> g0", "prior": 0.7},
        {"edge": "g2 -> g0", "about": "existence", "prior": 0.2},
        {"edge": "g3 -> g0", "about": "existence", "sign": "+", "prior": 0.4},
    ]
    expected = sum(
        p * q * r * activity([(1, 0, sign), *old, *new, *EDGES[2:]])[0]
        for sign, p in ((1, 0.7), (-1, 0.3))
        for old, q in (([EDGES[1]], 0.2), ([], 0.8))
        for new, r in (([(3, 0, 1)], 0.4), ([], 0.6))
    )
    assert run(uncertain=doubts).operators["none"] == close(expected)


def test_which_of_several_rules_holds():
    result = run(uncertain=[{"gene": "g3", "rules": ["0", "1"], "prior": [1, 3]}])
    expected = 0.25 * activity(off=8)[0] + 0.75 * activity(on=8)[0]
    assert result.operators["none"] == close(expected)
    assert [e.name for e in result.experiments] == ["rule of g3"]


def test_knockouts_overexpression_and_pairs():
    found = run(interventions=["block", "knockout", "overexpress", "pairs"], deny=["g0"]).operators
    assert found["knockout g1"] == close(activity(off=2)[0])
    assert found["knockout g1 + overexpress g2"] == close(activity(off=2, on=4)[0])
    assert found["block g3 -> g2 + overexpress g1"] == close(
        activity(EDGES[:6] + EDGES[7:], on=2)[0]
    )
    assert "knockout g1 + overexpress g1" not in found
    assert not any("g0" in name for name in found)
    assert list(run(interventions=["none", "knockout"], allow=["g2"]).operators) == [
        "none",
        "knockout g2",
    ]


def test_blocking_overrides_reversal(tmp_path):
    (path := tmp_path / "rules.bnet").write_text("a, !a\nb, a")
    result = mocu.run(twin.study(path, "b", uncertain=["a -> b"], interventions=["block a -> b"]))
    silent = twin.steady_state(twin.transitions(np.array([1, 0, 1, 0]), 0.01))[2:].sum()
    assert result.robust.expected_cost == close(silent)


def test_costs_weigh_several_sets():
    result = run(undesirable=None, costs={"g0": 2, "!g1": -0.5})
    assert result.operators["none"] == close(2 * activity()[0] - 0.5 * (1 - activity()[1]))


def test_a_constraint_bars_operators_or_adds_its_penalty():
    cap = {"states": "g3", "at_most": 0.5}
    keys = {"interventions": ["knockout", "overexpress"]}
    free, capped = run(**keys), run(constraints=[cap], **keys)
    assert activity(on=8)[3] > 0.5
    assert "overexpress g3" in free.operators
    assert "overexpress g3" not in capped.operators
    charged = run(constraints=[cap | {"penalty": 3}], **keys)
    assert charged.operators["overexpress g3"] == close(free.operators["overexpress g3"] + 3)
    with pytest.raises(mocu.InputError, match="no operator meets"):
        run(constraints=[cap | {"at_most": 0}], **keys)


@pytest.mark.parametrize("keys", [{}, {"overdispersion": 0}])
def test_a_marker_count_updates_by_each_models_steady_state(keys):
    marker = {"name": "stain", "marker": "g2", "cells": 20, "perturb": "overexpress g0"}
    chances = [activity([*EDGES[:5], (1, 2, sign), *EDGES[6:]], on=1)[2] for sign in (1, -1)]
    odds = stats.binom.pmf(3, 20, chances)
    if not keys:
        odds = stats.betabinom.pmf(3, 20, 199 * np.array(chances), 199 * (1 - np.array(chances)))
    study = twin.study(NETWORK, uncertain=["g1 -> g2"], experiments=[marker | keys])
    with mocu.Campaign.start(study) as campaign:
        campaign.tell("stain", 3)
        found = campaign.status().posterior["g1 -> g2: activating"]
        assert found == pytest.approx(odds[0] / odds.sum(), rel=1e-6)
        with pytest.raises(mocu.InputError, match="count from 0 to 20"):
            campaign.tell("stain", 21)
