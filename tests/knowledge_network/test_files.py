"""BIF files and tables of statements, as different tools and people write them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import mocu
from mocu.errors import InputError
from mocu.models.knowledge_network.bif import read_bif
from mocu.models.knowledge_network.intervals import parse_interval
from tests.knowledge_network.studies import answers, refusal, run, say, study

HEAD = """network "n" { property note = "a { brace; and // more"; }
/* two
   lines */
variable rain { type discrete [ 2 ] { true, false }; property position = (1, 2); }
variable wind { type discrete[3] {<5, 5-12, 12+}; }
variable wet { type discrete [ 2 ] { dry, soaked }; }
probability ( rain ) { table 0.2, 0.8; }
probability (wind) { table 0.333 0.333 0.333; }
"""
WET = np.array([[0.1, 0.2, 0.3], [0.9, 0.9, 0.6]])
ROWS = """probability ( wet | rain, wind ) {
  (true, <5) 0.1, 0.9;
  ( true, 5-12 ) 2e-1 0.8 ;
  (false, 12+) 0.6, 0.4;
  (true, 12+) 0.3, 0.7;
  default 0.9, 0.1;
}
"""
FLAT = (
    'probability ( "wet" "rain" "wind" ) { // all\n table .1 .2 .3 .9 .9 .6 .9 .8 .7 .1 .1 .4 ; }'
)


@pytest.fixture
def file(tmp_path):
    def write(text, name="n.bif"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text", [HEAD + ROWS, HEAD + FLAT, "\ufeff" + (ROWS + HEAD).replace("\n", "\r\n")]
)
def test_bif_dialects(file, text):
    network = read_bif(file(text))
    assert network.states["wind"] == ("<5", "5-12", "12+")
    assert network.known["wind"].chances == approx([1 / 3] * 3)
    assert network.known["wet"].parents == ("rain", "wind")
    assert network.known["wet"].chances == approx(np.stack([WET, 1 - WET]))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.3, 0.7;", "0.3, 0.9;", "line 13: chances must be 0 or more and sum to 1"),
        ("0.3, 0.7;", "0.3;", "line 13: expected 2 chances"),
        ("0.3, 0.7;", "0.3, 0.7", "line 13: expected numbers and then `;`"),
        ("(true, 12+)", "(true, 13+)", "line 13: '13+' is not a state of 'wind'"),
        ("(true, 12+)", "(true, <5)", "given twice"),
        ("default 0.9, 0.1;", "", "lacks the row (false, <5)"),
        ("wet | rain", "wet | rainy", "line 9: there is no node 'rainy'"),
        ("0.1;\n}", "0.1;", "line 9: expected a complete"),
        (ROWS, "", "'wet' has no `probability` block"),
        ("discrete[3]", "discrete[4]", "line 5: 'wind' should have 4 different states"),
        (HEAD + ROWS, "<?xml version='1.0'?><BIF/>", "line 1: expected a complete"),
        (HEAD + ROWS, "", "no variables"),
    ],
)
def test_bad_bif(file, old, new, cause):
    with pytest.raises(InputError) as error:
        read_bif(file((HEAD + ROWS).replace(old, new)))
    assert cause in str(error.value)


@pytest.mark.parametrize(
    "states",
    [
        ("(18, 50]", "(50, 90]"),
        ("[0.5,1.2)", "[1.2,Inf)"),
        ("(-1e+03,-2]", "]-2, 7["),
        ("age(0,5)", "age(5,9)"),
        ("low (a)", "high (b)"),
    ],
)
def test_states_that_are_intervals(file, states):
    young, old = states
    text = f"""
    variable age {{ type discrete [ 2 ] {{ {young}, {old} }}; }}
    variable sex {{ type discrete [ 2 ] {{ m, w }}; }}
    variable ill {{ type discrete [ 2 ] {{ yes, no }}; }}
    probability ( age ) {{ table 0.6, 0.4; }}
    probability ( sex | age ) {{ ({young}) 0.5, 0.5; ({old}) 0.5, 0.5; }}
    probability ( ill | age, sex ) {{
      ({young}, m) 0.1, 0.9; ({young},w) 0.1, 0.9; ({old}, m) 0.4, 0.6; ({old}, w) 0.6, 0.4;
    }}"""
    queries = ["ill", {"target": "ill", "given": f"age={old}, sex=w"}, f"!(age={young} | ill)"]
    found = answers(network=str(file(text)), queries=queries)
    assert [query["mean"] for query in found] == approx([0.26, 0.6, 0.2])


def test_the_present_state_is_recognised_or_asked_for(file):
    keys = {"network": str(file(HEAD + ROWS)), "queries": [{"target": "wet=dry", "do": "rain"}]}
    assert answers(**keys)[0]["mean"] == approx(0.2)
    assert "is 'wet' present when it is 'dry' or 'soaked'?" in refusal("rain raises wet", **keys)
    assert "'wind' has 3 states" in refusal("wind raises rain", **keys)
    for present, mean in (("dry", 2 / 3), ("soaked", 1 / 3)):
        (found,) = answers("rain raises wet", present={"wet": present}, **keys)
        assert found["mean"] == approx(mean, abs=0.005)


@pytest.mark.parametrize(
    "text",
    [
        "cause,effect,relation,ratio,p01,weight,source\n"
        "a,y,raises,1.5 to 2,,0.5,Ames\na & b,y,synergy,,at most 0.4,,Bo\n",
        "Our review\r\n\r\nSource;Weight;Effect;Cause;Relation;Ratio;P01;Remarks\r\n"
        "Ames;0,5;y;a;Raises;1,5 - 2;;see p. 3\r\n;;;;;;;\r\nBo;1;Y;A, b;SYNERGY;;<= 40%;\r\n",
    ],
)
def test_a_table_of_statements_is_the_same_as_a_list(file, text):
    listed = run(
        say("a raises y", ratio=[1.5, 2], weight=0.5, source="Ames"),
        say("a&b synergy y", p01=[0, 0.4], source="Bo"),
        samples=100,
    )
    assert run(statements=str(file(text, "s.csv")), samples=100).details == listed.details


@pytest.mark.parametrize("form", [dict, pd.DataFrame])
def test_statements_and_cases_from_python(file, tmp_path, form):
    said = {"cause": "aa", "effect": "bb", "relation": ["raises", "lowers"], "ratio": [2, None]}
    said = {key: list(column) for key, column in said.items()}
    seen = {"a": [True, False, True], "b": [1, 0, None], "count": [3, 2, 1]}
    written = run(
        statements=str(file("cause,effect,relation,ratio\na,b,raises,2\na,b,lowers,", "s.csv")),
        data=str(file("a,b,count\nyes,yes,3\nno,no,2\nyes,,1", "d.csv")),
        samples=100,
    )
    asked = study(statements=form(said), data=form(seen), samples=100)
    mocu.Campaign.start(asked, tmp_path / "c", actors=0).close()
    with mocu.Campaign.open(tmp_path / "c", actors=0) as lab:
        assert lab.status().details["queries"] == written.details["queries"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cause,effect,ratoi\na,b,2", "Did you mean 'ratio'?"),
        ("cause,effect,ratio\na,b,2\na,b,big", "line 3, column 'ratio': 'big' is not a number"),
        ("cause,effect,p1\na,b,x", "line 2, column 'p1'"),
        ("cause,effect,relation\na,,raises", "line 2, column 'effect': it is empty"),
        ("cause,effect,relation\na,a,raises", "s.csv: line 2: 'a' can act on itself"),
        ("from,to\na,b", "there is no column 'cause'"),
    ],
)
def test_bad_tables_of_statements(file, text, cause):
    assert cause in refusal(statements=str(file(text, "s.csv")))


@pytest.mark.parametrize(
    ("texts", "ends"),
    [
        (["10", "About ten times", "tenfold", "~10x", "10-fold", "10 ± 1", "[9, 11]"], (9, 11)),
        (["between 9 and 11 times", "9–11×", "nine to 11"], (9, 11)),
        (["at least 25", "at\xa0least  25", "over 25-fold", "≥25"], (25, np.inf)),
        (["up to half", "at most 50%", "<.5"], (-np.inf, 0.5)),
        (["10% +/- 1%", "9 to 11%"], (0.09, 0.11)),
    ],
)
def test_sizes_as_papers_word_them(texts, ends):
    assert {parse_interval(text, 0.1) for text in texts} == {ends}


@pytest.mark.parametrize("text", ["twenty-five", "two hundred", "10 ± 20%", "2x3", "2.5 (2-3)"])
def test_unclear_sizes_are_refused(text):
    with pytest.raises(InputError, match="not a number or a range"):
        parse_interval(text, 0.1)
