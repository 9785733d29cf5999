"""Data on cases, as a likelihood of the uncertain tables.

Where a node and its parents were all seen, a case adds to counts. Each connected set of unseen
nodes gives a sum over their states, which ties the tables around them together.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints, binned, distinct_rows, log
from mocu.errors import InputError, located
from mocu.inputs.schema import TableSource
from mocu.inputs.tables import MISSING, DataTable, fold
from mocu.models.knowledge_network.circuit import Circuit, Results
from mocu.models.knowledge_network.events import STEADY, Clamps, Reader, Variable, clamped
from mocu.models.knowledge_network.network import linked
from mocu.models.knowledge_network.statements import REMARKS

MAX_SUMS = 5000
UNSEEN = -1
_BLANKS = *MISSING, "?"


class Term(NamedTuple):
    """A factor of the likelihood that needs inference."""

    steps: tuple[int, ...]
    log_likelihood: Callable[[Results], Floats]


class Cases(NamedTuple):
    number: float
    counts: dict[str, Floats]
    """For a node, (2, entries): how often it was present, and absent."""
    terms: list[Term]


def _log_product(counts: dict[int, float], results: Results) -> Floats:
    return np.array(list(counts.values())) @ log(np.array([results[step] for step in counts]))


def read_cases(
    source: TableSource, reader: Reader, circuit: Circuit, under: Callable[[Clamps], Clamps]
) -> Cases:
    network = reader.network
    table = DataTable(source, [] if reader.now else [tuple(network.states)])
    special = {k for k in ("count", "do") if table.has(k) and not network.find(k)}
    columns = [
        name
        for name in table.columns
        if network.find(name)
        or (
            name in table.data_columns
            and fold(name) not in special
            and not REMARKS.fullmatch(fold(name))
        )
    ]
    with located(f"{table.where}: the header (start a name with _ to have it ignored)"):
        variables = list(map(reader.variable, columns))
        if len(set(variables)) < len(variables) or not variables:
            raise InputError("there must be columns for nodes, and only one for each.")
    weights = table.weights("count", whole=True) if "count" in special else np.ones(len(table))
    states = np.column_stack(
        [_states(table, c, reader, v[0]) for c, v in zip(columns, variables, strict=True)]
    )
    settings = np.array(table.text("do") if "do" in special else [""] * len(weights))
    tally = _Tally(table, reader, circuit, states, weights, variables)
    for setting in dict.fromkeys(settings.tolist()):
        rows = np.flatnonzero((settings == setting) & (weights > 0))
        if len(rows):
            with located(table.place(rows[0], "do") if setting else None):
                do = under(reader.clamps(setting))
            tally.add(rows, do)
    return Cases(float(weights.sum()), tally.counts, tally.terms())


def _states(table: DataTable, column: str, reader: Reader, node: str) -> Ints:
    cells = table.text(column)
    codes = {}
    for cell in dict.fromkeys(cells):
        with located(table.place(cells.index(cell), column)):
            blank = fold(cell) in _BLANKS and cell not in reader.network.states[node]
            codes[cell] = UNSEEN if blank else reader.network.state(node, cell)
    return np.array([codes[cell] for cell in cells], np.int16)


class _Tally:
    def __init__(
        self,
        table: DataTable,
        reader: Reader,
        circuit: Circuit,
        states: Ints,
        weights: Floats,
        variables: list[Variable],
    ) -> None:
        self._table, self._network, self._circuit = table, reader.network, circuit
        self._states, self._weights, self._variables = states, weights, variables
        self.counts: dict[str, Floats] = {}
        self._sums: Counter[int] = Counter()
        self._first_rows: dict[int, int] = {}

    def _refuse(self, row: int, why: str) -> None:
        raise InputError(f"{self._table.row_place(row)}: {why}")

    def add(self, rows: Ints, do: Clamps) -> None:
        """Cases that share their interventions."""
        seen = dict(zip(self._variables, self._states[rows].T, strict=True))
        held = {
            v: state
            for v in self._circuit.ancestors(seen, do)
            if (state := clamped(do, v)) is not None
        }
        for variable, state in held.items():
            if variable in seen and (wrong := ~np.isin(seen[variable], [state, UNSEEN])).any():
                self._refuse(rows[wrong][0], f"{variable[0]!r} differs from its clamped state.")
            seen[variable] = np.full(len(rows), state, np.int16)
        for variable in (v for v in self._variables if v not in held and v[1] != STEADY):
            family = [variable, *self._circuit.parents(variable)]
            if all(member in seen for member in family):
                self._count(family, np.array([seen[member] for member in family]), rows)
        names = list(seen)
        states = np.array(list(seen.values())).T
        masks, which = distinct_rows((states != UNSEEN).view(np.int8))
        order = np.argsort(which, kind="stable")
        for mask, some in zip(
            masks, np.split(order, np.bincount(which).cumsum()[:-1]), strict=True
        ):
            shown = {names[k]: k for k in np.flatnonzero(mask).tolist()}
            self._add_sums(shown, states[some], rows[some], do)

    def _count(self, family: list[Variable], states: Ints, rows: Ints) -> None:
        node = family[0][0]
        whole = (states != UNSEEN).all(axis=0)
        radices = self._network.radices(name for name, _ in family)
        cells = np.ravel_multi_index(tuple(states[:, whole]), radices)
        if self._circuit.is_uncertain(family[0]):
            counts = binned(cells, self._weights[rows[whole]], int(np.prod(radices)))
            self.counts[node] = self.counts.get(node, 0) + counts.reshape(2, -1)[::-1]
        elif (never := self._circuit.known(family[0]).ravel()[cells] == 0).any():
            self._refuse(rows[whole][never][0], f"the known table of {node!r} rules this case out.")

    def _add_sums(self, shown: dict[Variable, int], states: Ints, rows: Ints, do: Clamps) -> None:
        """Cases that show the same variables, in the columns that `shown` gives."""
        circuit = self._circuit
        families = {
            v: [v, *circuit.parents(v)]
            for v in circuit.ancestors(shown, do)
            if clamped(do, v) is None
        }
        steady = any(time == STEADY for _, time in families)
        gaps = {
            v: [member for member in family if member not in shown]
            for v, family in families.items()
        }
        hidden = linked(gaps.values())
        number = {member: k for k, members in enumerate(hidden) for member in members}
        parts: list[list[Variable]] = [[] for _ in hidden]
        for variable, gap in gaps.items():
            if gap:
                parts[number[gap[0]]].append(variable)
        parts = [list(families)] if steady else parts
        for part in (part for part in parts if any(map(circuit.is_uncertain, part))):
            around = sorted({member for v in part for member in families[v] if member in shown})
            patterns, which = distinct_rows(states[:, [shown[variable] for variable in around]])
            for k, weight in enumerate(np.bincount(which, self._weights[rows])):
                event = {v: (state,) for v, state in zip(around, patterns[k].tolist(), strict=True)}
                with located(self._table.where):
                    step = circuit.chance(event, do) if steady else circuit.total(part, event)
                self._sums[step] += weight
                self._first_rows.setdefault(step, rows[np.argmax(which == k)])
                if len(self._sums) > MAX_SUMS:
                    raise InputError(
                        f"{self._table.where}: the unseen values make over {MAX_SUMS:,} different "
                        "sums for each model. Leave out the cases with the most gaps."
                    )

    def terms(self) -> list[Term]:
        alike: dict[tuple[str, ...], dict[int, float]] = defaultdict(dict)
        for step, chance in self._circuit.run_possible(tuple(self._sums)).items():
            if not chance[0] > 0:
                self._refuse(self._first_rows[step], "the known tables rule this case out.")
            alike[tuple(self._circuit.uses([step]))][step] = self._sums[step]
        return [Term(tuple(counts), partial(_log_product, counts)) for counts in alike.values()]
