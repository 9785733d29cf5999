"""Other sizes and settings than were on offer, other spellings, and other types."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

import mocu
from tests.experiments.test_measurements import KINDS, NEW, OLD, TWO_ARMS, on_a_table


def seen(limit, level):
    chance = expit(6 * (level - limit))
    return 1 - chance, chance


def flashes(levels, **keys):
    flash = {"name": "flash", "likelihood": seen, "outcomes": ["no", "yes"], "repeatable": True}
    flash |= {"settings": {"level": levels}, **keys}
    parameters = {"limit": {"grid": [0, 1, 11]}}
    return {"model": {"kind": "python", "parameters": parameters, "experiments": [flash]}}


def test_a_setting_that_was_not_on_offer(tmp_path):
    study, path = flashes({"grid": [0, 1, 11]}), tmp_path / "lab.mocu"
    with mocu.Campaign.start(study, path) as campaign:
        campaign.tell("flash level=0.35", "yes")
    with mocu.Campaign.open(path, study) as campaign:
        assert campaign.results == [("flash level=0.35", "yes")]
        assert campaign.status().posterior["mean of limit"] == approx(0.242591, abs=5e-7)


@pytest.mark.parametrize("name", ["flash level=1.0", "Flash  level = 1", "flash level=1e0"])
def test_a_setting_spelt_otherwise(name):
    with mocu.Campaign.start(flashes([0.0, 0.5, 1.0], repeatable=False)) as campaign:
        assert (
            campaign.import_results(pd.DataFrame({"experiment": [name], "outcome": ["yes"]})) == 1
        )
        status = campaign.status()
    assert status.posterior["mean of limit"] == approx(0.449217, abs=5e-7)
    assert {each.name for each in status.experiments} == {"flash level=0", "flash level=0.5"}


@KINDS
@pytest.mark.parametrize(
    "told",
    [
        "old=5/20, new=9/18",
        "NEW = 9/18; old=5",
        {"old": 5, "new": (9, 18)},
        pd.Series({"old": "5/20", "new": "9/18"}),
        [5.0, "9/18"],
    ],
)
def test_the_sizes_that_groups_reached(study, told):
    weights = stats.binom.pmf(5, 20, OLD) * stats.binom.pmf(9, 18, NEW)
    with mocu.Campaign.start(study(groups=TWO_ARMS, sizes=[40, 200])) as campaign:
        campaign.tell("trial n=40", told)
        assert campaign.results == [("trial n=40", "old=5, new=9/18")]
        assert campaign.status().posterior["mean of p_new"] == approx(
            np.average(NEW, weights=weights)
        )


def test_a_group_that_was_lost():
    with mocu.Campaign.start(on_a_table(groups=TWO_ARMS, sizes=40)) as campaign:
        campaign.tell("trial", "old=NA, new=9")
        assert campaign.status().posterior["mean of p_old"] == approx(0.3)


@KINDS
@pytest.mark.parametrize(
    ("keys", "outcome", "weights"),
    [
        ({"binomial": "p_new"}, 17, stats.binom.pmf(17, 43, NEW)),
        ({"poisson": "p_new"}, 17, stats.poisson.pmf(17, 43 * NEW)),
        ({"normal": "p_new", "sd": 2}, 0.4, stats.norm.pdf(0.4, NEW, 2 / 43**0.5)),
    ],
)
def test_a_trial_that_lost_seven_patients(study, keys, outcome, weights):
    whole = study(**keys, sizes=[50, 200], price=10, price_per_sample=1) | {
        "design": {"budget": 500}
    }
    with mocu.Campaign.start(whole) as campaign:
        campaign.tell("trial n=43", outcome)
        status = campaign.status()
        assert status.posterior["mean of p_new"] == approx(np.average(NEW, weights=weights))
        assert (status.spent, status.budget_left) == (53, 447)
        assert [each.name for each in status.experiments] == ["trial n=200"]
        with pytest.raises(mocu.InputError, match="'trial n=50' already has a result"):
            campaign.tell("trial n=50", outcome)
        campaign.undo()
        campaign.tell("trial n=20", 7 if outcome > 1 else outcome)  # a pilot uses neither up
        assert len(campaign.status().experiments) == 2


@pytest.mark.parametrize(
    ("name", "outcome", "cause"),
    [
        ("trail n=43", "old=1, new=2", "Did you mean 'trial n=43'"),
        ("trial", "old=1, new=2", "at which 'n'"),
        ("trial n=4.5", "old=1, new=2", "whole number"),
        ("trial n=40", "old=1", "one value for each"),
        ("trial n=40", "old=1, new=21", "'new' in the outcome .* from 0 to 20"),
        ("trial n=40", "old=1, new=9/8", "from 0 to 8"),
        ("trial n=40", "old=NA, new=NA", "no samples"),
        ("trial n=40", {"old": 1, "nwe": 2}, "Did you mean 'new'"),
        (["trial"], 1, "named by text"),
    ],
)
def test_what_cannot_be_told(name, outcome, cause):
    with mocu.Campaign.start(on_a_table(groups=TWO_ARMS, sizes=[40, 200])) as campaign:
        with pytest.raises(mocu.InputError, match=cause):
            campaign.tell(name, outcome)
        assert campaign.results == []


def test_a_hint_never_names_another_size_or_setting():
    study = on_a_table(binomial="p_new", sizes=40)
    study["model"]["experiments"][0]["name"] = "treat 40"
    for whole, told in ((study, "treat 41"), (flashes([0.5, 1]), "flash lvel=0.6")):
        with mocu.Campaign.start(whole) as campaign, pytest.raises(mocu.InputError) as refusal:
            campaign.tell(told, 1)
        assert "Did you mean" not in str(refusal.value)


STUDY = flashes([0.5, 1])


@pytest.mark.parametrize(
    "call",
    [
        lambda: mocu.run(3),
        lambda: mocu.run([STUDY]),
        lambda: mocu.run({"model": 3}),
        lambda: mocu.run({"model": {1: 2}}),
        lambda: mocu.run(STUDY, horizon=[2]),
        lambda: mocu.run(STUDY, actors="two"),
        lambda: mocu.run(STUDY, backend="ray"),
        lambda: mocu.run(STUDY, kind="table"),
        lambda: mocu.run(STUDY).save_tables(None),
        lambda: mocu.simulate(STUDY, policies=None),
        lambda: mocu.simulate(STUDY, truths="many"),
        lambda: mocu.vary(STUDY, ["horizon"]),
        lambda: mocu.vary(STUDY, {"horizon": None}),
        lambda: mocu.report(STUDY, 3),
        lambda: mocu.check(None),
        lambda: mocu.load(STUDY).changed("horizon"),
        lambda: mocu.Campaign.start(STUDY, 3),
        lambda: mocu.Campaign.open(None),
        lambda: mocu.Campaign.start(STUDY).import_results(3),
        lambda: mocu.Campaign.start(STUDY).ask_batch("2"),
        lambda: mocu.Campaign.start(STUDY).undo([1]),
        lambda: mocu.Campaign.start(STUDY).run("yes"),
        lambda: mocu.Campaign.start(STUDY).draws("all"),
    ],
)
def test_any_other_type_is_an_input_error(call):
    with pytest.raises(mocu.InputError):
        call()
