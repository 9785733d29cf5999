"""What every kind promises, in the process and on actors: checks, campaigns and reports."""

import json
from pathlib import Path

import numpy as np
import pytest

import mocu
from mocu import examples
from mocu.study import DecisionModel, kind_class, kind_names

EXAMPLES = {
    "boolean-network": (
        "cell_cycle",
        {"uncertain": ["Cdc20 -> CycB", "E2F -> CycE", "p27 -> E2F"]},
    ),
    "classifier": ("classifier_expression", {"models": 256}),
    "knowledge-network": ("bone_metastasis", {"samples": 2000}),
    "python": ("harvest", {}),
    "regression-design": ("compartment_design", {}),
    "sample-size": ("discrimination_size", {}),
    "table": ("health_economics", {}),
}
SEQUENTIAL = [kind for kind in kind_names() if issubclass(kind_class(kind), DecisionModel)]
ON_RAY = [pytest.mark.ray, pytest.mark.xdist_group("ray")]


def study_of(kind):
    name, changes = EXAMPLES[kind]
    study = mocu.load(examples.FOLDER / f"{name}.toml").changed(changes)
    assert study.model.kind == kind
    return study.changed({"horizon": 2}) if kind in SEQUENTIAL else study


@pytest.fixture(
    scope="module", params=[0, pytest.param(2, marks=ON_RAY)], ids=["process", "actors"]
)
def backend(request):
    with mocu.connect(request.param) as backend:
        yield backend


def figures(result):
    gains = {each.name: each.gain for each in result.experiments}
    return [result.mocu, *result.operators.values(), *map(gains.get, sorted(gains))]


def likeliest(result):
    """The plan's first experiment, and an outcome that it may well give."""
    outcome = max(result.plan.tree.branches, key=lambda node: node.chance).outcome
    return result.plan.first, outcome.split(" to ")[0]


@pytest.mark.parametrize("kind", kind_names())
def test_it_is_checked_or_says_why_not(kind):
    if kind in SEQUENTIAL:
        assert len(mocu.check(study_of(kind)).passed) >= 4
        return
    for call in (mocu.check, mocu.simulate, mocu.Campaign.start):
        with pytest.raises(mocu.InputError, match="all its runs at once"):
            call(study_of(kind))
    for option in ({"policy": "dp"}, {"horizon": 2}):
        with pytest.raises(mocu.InputError, match="does not apply"):
            mocu.run(study_of(kind), **option)


@pytest.mark.parametrize("kind", kind_names())
def test_it_is_answered_and_reported(kind, backend, tmp_path):
    answer = mocu.report(study_of(kind), tmp_path / "page.html", backend=backend)
    assert json.loads(json.dumps(answer.to_dict(), allow_nan=False)) == answer.to_dict()
    assert 'class="lead"' in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert answer.figures() and all(map(Path.exists, answer.save_tables(tmp_path)))
    assert answer.headline() == mocu.run(study_of(kind), actors=0).headline()


@pytest.mark.parametrize("kind", SEQUENTIAL)
def test_a_campaign_asks_tells_resumes_and_undoes(kind, backend, tmp_path):
    study, path = study_of(kind), tmp_path / "lab.mocu"
    before = mocu.run(study, actors=0)
    assert all(0 <= each.gain <= before.mocu for each in before.experiments)
    assert 0 <= before.plan.remaining_mocu <= before.mocu
    with mocu.Campaign.start(study, path, backend=backend) as campaign:
        assert campaign.ask() == before.plan.first
        campaign.tell(*likeliest(before))
        after = campaign.status()
        assert campaign.ask() == after.plan.first
        assert (len(after.history), after.steps_left) == (1, 1)
        assert after.posterior and after.mocu != before.mocu
        mocu.report(campaign, tmp_path / "page.html")
    with mocu.Campaign.open(path, actors=0) as campaign:
        np.testing.assert_allclose(figures(campaign.status()), figures(after), 1e-7, 1e-9)
        campaign.undo()
        np.testing.assert_allclose(figures(campaign.advice()), figures(before), 1e-7, 1e-9)
