"""Rules, events and pathway statements share one grammar."""

import numpy as np
import pytest
from pytest import approx

import mocu
from mocu.inputs import logic
from mocu.models.boolean_network import Network, read_network
from mocu.models.classifier import pathway_prior
from tests.knowledge_network.studies import answers, refusal
from tests.networks import twin

A, B, C = twin.bits(3).T.astype(bool)
MEANINGS = {
    "a & !b": A & ~B,
    "a, ~b | c": A & ~B | C,
    "not (a and b) || c": ~(A & B) | C,
    "(a ∨ b) ∧ ¬c": (A | B) & ~C,
    "a = 1 && b != on": A & ~B,
    "!a=0 OR c == false": A | ~C,
    "!!a & true": A,
    "maj(a, b, !c)": A * 1 + B + ~C > 1,
    "!sumgt(a, (b, c), 0)": ~(A | B & C),
}


@pytest.mark.parametrize("text", MEANINGS)
def test_each_kind_reads_the_same_meaning(text):
    states = MEANINGS[text]
    rule = Network.from_edges([], "abc").proposition(text)
    assert (logic.evaluate(rule, {"a": A, "b": B, "c": C}.get, np.ones(8, bool)) == states).all()

    chances = {"a": 0.2, "b": 0.3, "c": 0.9}
    joint = np.where([A, B, C], [[0.2], [0.3], [0.9]], [[0.8], [0.7], [0.1]]).prod(axis=0)
    assert answers(tables=chances, queries=text)[0]["mean"] == approx(joint[states].sum())

    alpha = pathway_prior([text], ["c", "b", "a"]).alpha
    assert ((alpha > 1) == states).all()


@pytest.mark.parametrize("name", ["not", "0", "diet and exercise", "not ill", "TP53 (7157)", "~x"])
def test_a_known_name_is_read_whole(name):
    tables = {name: 0.2, "ill": 0.5}
    found = answers(tables=tables, queries=[f"{name} & ill", f"!{name.upper()}", f"({name}=yes)"])
    assert [query["mean"] for query in found] == approx([0.1, 0.8, 0.2])
    plain = pathway_prior(["a -| ill"], ["a", "ill"]).alpha
    assert pathway_prior([f"{name} -| ILL"], [name, "ill"]).alpha == approx(plain)


def test_a_bar_negates_each_target():
    barred, written = (pathway_prior([s], "abc").alpha for s in ("a -| b & c", "a -> !b & !c"))
    assert barred == approx(written)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("lung cancr", "Did you mean 'lung cancer'?"),
        ("(a | b) & (a | b) & (a | b) & (a | b)", "8 alternatives at most"),
        ("a & false", "never holds"),
        ("a@1=yes@2", "two times"),
        ("(a", "a closing bracket is missing"),
    ],
)
def test_bad_events(query, cause):
    assert cause in refusal(tables={"a": 0.5, "b": 0.5, "lung cancer": 0.1}, queries=query)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [("B, C", "found ','"), ("B@1", "'@1' does not apply"), ("B=2", "'=2' does not apply")],
)
def test_what_a_rule_file_cannot_mean_is_refused(tmp_path, rule, cause):
    (tmp_path / "a.bnet").write_text(f"A, {rule}")
    with pytest.raises(mocu.InputError, match=cause):
        read_network(tmp_path / "a.bnet")
