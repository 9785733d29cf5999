import re
from itertools import product

import pandas as pd
import pytest
from biodivine_aeon import BooleanNetwork
from hypothesis import given, settings
from hypothesis import strategies as st

import mocu
from mocu.inputs import logic
from mocu.inputs.logic_parser import Parser
from mocu.models.boolean_network import read_network


def table(expression, genes):
    return [
        logic.evaluate(expression, dict(zip(genes, values, strict=True)).__getitem__, 1)
        for values in product((0, 1), repeat=len(genes))
    ]


def tables(network):
    genes = sorted(network.genes)
    return {gene: table(network.rules[gene].altered((), ())[0][1], genes) for gene in genes}


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return read_network(tmp_path / name)

    return read


RULES = "targets, factors\nA, B & !C\nB, A | D\nC, 1\nD, D\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.bnet", "A, B & !C\nB, A | D\nC, true"),
        ("a.txt", "targets,factors\nA,B&!C\nB,A|D\nC,TRUE\n"),
        (
            "a.bn",
            "\ufefftargets, factors,\r\n\r\nA,\tB && not C # why\r\nB, A or D\r\nC, !FALSE\r\n",
        ),
        ("a.txt", "# model\nA = B = Random\nA* = B and not C\n1: B *= A or D\nC *= True\n"),
        ("a.txt", "My model\nTargets, Factors\nA, maj(B, !C, 0)\nB, sumgt(A, D, 0)\nC, 1\n"),
    ],
)
def test_spellings_of_rules(read, name, text):
    network = read(name, text)
    assert tables(network) == tables(read("clean.bnet", RULES))
    assert network.inputs == ["D"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Source;Target;Sign\r\nIL-2;4EBP;+\r\n\r\n4EBP;NF-kappaB;-|\r\n;;\r\n"),
        (
            "a.tsv",
            "Pathway\n\neffect\tfrom\tto\nactivates\tIL-2\t4EBP\ninhibition\t4EBP\tNF-kappaB",
        ),
        ("a.csv", "IL-2,4EBP,1\n4EBP,NF-kappaB,-1\n"),
        ("a.sif", "IL-2\t1\t4EBP\n4EBP\t-1\tNF-kappaB\n"),
        ("a.sif", "IL-2 -> 4EBP\n4EBP -| NF-kappaB\n"),
    ],
)
def test_spellings_of_edges(read, name, text):
    network = read(name, text)
    signs = [(a, b, network.rules[b].sign(a)) for a, b in network.edges]
    assert signs == [("IL-2", "4EBP", 1), ("4EBP", "NF-kappaB", -1)]
    assert logic.names_in(network.proposition("IL-2&!NF-kappaB|4EBP")) == [
        "IL-2",
        "NF-kappaB",
        "4EBP",
    ]


def test_edges_from_a_frame_or_parquet(read, tmp_path):
    written = read("a.csv", "A,B,1\nB,A,-1\n")
    columns = {"From": ["A", "B"], "To": ["B", "A"], "Sign": [1.0, -1.0]}
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    for table in (columns, pd.DataFrame(columns), tmp_path / "a.parquet"):
        assert read_network(table) == written
    model = {"kind": "boolean-network", "network": pd.DataFrame(columns), "undesirable": "A & B"}
    mocu.Campaign.start({"model": model}, tmp_path / "c", actors=0).close()
    with mocu.Campaign.open(tmp_path / "c", actors=0) as lab:
        assert lab.status().operators == mocu.run({"model": model | {"network": written}}).operators
    with pytest.raises(mocu.InputError, match="must be a path"):
        read_network(3)


def sbml():
    """As biodivine-aeon writes it, with ids such as S_1 and the gene in `name`."""
    text = BooleanNetwork.from_bnet("targets,factors\nzeta, b & !a\nb, zeta | a\na, !b\n").to_sbml()
    for k, gene in enumerate(("zeta", "b", "a")):
        text = re.sub(rf'(qual:id|qual:qualitativeSpecies)="{gene}"', rf'\1="S_{k}"', text)
        text = text.replace(f"<ci>{gene}</ci>", f"<ci>S_{k}</ci>")
    return text


def test_sbml_names_genes_by_their_names(read):
    assert tables(read("a.sbml", sbml())) == tables(
        read("a.bnet", "zeta, b & !a\nb, zeta | a\na, !b")
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bnet", "A, B\nB, A\nA, !B", "line 3: A already has a rule, on line 1"),
        ("a.bnet", "Rb, p27\np27, Ｒｂ", "line 2: 'Ｒｂ' differs only in letter case"),
        ("a.sif", "Rb 1 p27\np27 1 Rb.", "line 2: 'Rb.' differs only in letter case"),
        ("a.bnet", "Rb, p27\np27, RB", "line 2: 'RB' differs only in letter case"),
        ("a.bnet", "A, B &\n", "line 1: a name is missing"),
        ("a.bnet", "true, A", "cannot be the name of a gene"),
        ("a.bn", "A, A, 0.5\nA, !A, 0.2", "add up to 0.7"),
        ("a.csv", "source,target,sign\nA,B,maybe", "line 2: 'maybe' is not a sign"),
        ("a.csv", "source,target,sign\nA,B,+\nA,B,-", "line 3: the edge A -> B is given twice"),
        (
            "a.sbml",
            sbml().replace('maxLevel="1"', 'maxLevel="2"', 1),
            "species 'a': it is multi-valued",
        ),
        ("a.sbml", "<sbml", "not valid XML"),
        ("a.bnet", "A, " + "!(A & (A | " * 3000 + "A" + "))" * 3000, "brackets are open"),
        ("a.bnet", "# nothing", "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_place(read, name, text, message):
    with pytest.raises(mocu.InputError, match=f"{name}: .*{re.escape(message)}"):
        read(name, text)


FORMULAS = st.recursive(
    st.sampled_from("abcd").map(lambda gene: (gene, lambda state: state[gene])),
    lambda inner: (
        inner.map(lambda x: (f"!({x[0]})", lambda s: not x[1](s)))
        | st.tuples(inner, inner, inner).map(
            lambda t: (
                f"({t[0][0]} | {t[1][0]} & {t[2][0]})",
                lambda s: t[0][1](s) or (t[1][1](s) and t[2][1](s)),
            )
        )
        | st.lists(inner, min_size=1, max_size=4).map(
            lambda xs: (
                f"maj({', '.join(x[0] for x in xs)})",
                lambda s: 2 * sum(bool(x[1](s)) for x in xs) > len(xs),
            )
        )
    ),
)


@settings(max_examples=150)
@given(FORMULAS)
def test_parsed_rules_mean_what_they_say(formula):
    text, meaning = formula
    states = [dict(zip("abcd", values, strict=True)) for values in product((0, 1), repeat=4)]
    assert table(Parser().parse(text), "abcd") == [int(bool(meaning(state))) for state in states]


PIECES = [
    "a",
    "IL-2",
    "1",
    "2",
    "!",
    "not ",
    "&",
    "||",
    "(",
    ")",
    ",",
    " ",
    "maj",
    "sumgt(",
    "é",
    "\0",
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=20))
def test_any_text_parses_or_is_refused(text):
    try:
        expression = Parser().parse(text)
    except mocu.InputError as error:
        assert "at character" in str(error)
    else:
        assert logic.evaluate(expression, lambda _: 1, 1) in (0, 1)


def test_inspect_shows_what_was_read(cli, tmp_path):
    (tmp_path / "toggle.bnet").write_text("A, !B\nB, !A\nC, A & S\n")
    found = cli.json("inspect", "toggle.bnet")
    assert (found["inputs"], found["attractor_count"]) == (["S"], 6)
    assert {"source": "B", "target": "A", "sign": "-"} in found["edges"]
    assert found["activity"]["A"] == pytest.approx(0.5)
    assert "4 genes and 4 edges" in cli("inspect", "toggle.bnet").stdout
