"""The answer to a study, and how it reads. Costs are in cost terms: utilities are negated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic

from typing_extensions import TypeVar

from mocu.decisions import Robust
from mocu.reports.answer import NOT_JSON, Answer, Json, json_object
from mocu.reports.bars import bars
from mocu.reports.document import Cell, Section, Table, Text, Tree, counted, number, with_error
from mocu.reports.plan_tree import Node, branch_of
from mocu.sampling.weights import Estimate

Details = TypeVar(
    "Details", bound=Mapping[str, object], default=Mapping[str, object], covariant=True
)
"""What a kind adds to a result: a `TypedDict` of its own."""


@dataclass(frozen=True)
class Ranked:
    """What one experiment is worth if it is the only one run."""

    name: str
    """Of the experiment."""
    remaining_mocu: float
    """The expected MOCU after it."""
    gain: float
    """The expected fall in MOCU."""
    price: float
    """Of running it."""
    net_gain: float
    """The gain less `price_weight` × price."""
    information: float | None = None
    """In nats; computed under the entropy policy."""
    standard_error: float | None = None
    """Of the gain, where it is an estimate."""
    lower_bound: bool = False
    """It has so many groups or readings that the gain rests on coarse bins, and is too low."""

    @property
    def evsi(self) -> float:
        """The decision analyst's name for `gain`."""
        return self.gain

    @property
    def net_gain_of_sampling(self) -> float:
        """The decision analyst's name for `net_gain`."""
        return self.net_gain


@dataclass(frozen=True)
class Plan:
    """A policy followed to the horizon."""

    policy: str
    """As the design names it."""
    method: str
    """The policy or, where exact planning was too large, what stood in for it."""
    approximate: bool
    """Whether something stood in."""
    steps: int
    """The most experiments that it runs."""
    first: str | None
    """The experiment to run next; None to stop."""
    reason: str | None
    """Why `first` is None."""
    remaining_mocu: float
    """The expected MOCU at its end."""
    expected_cost: float
    """Of the final operator, without prices."""
    expected_price: float
    """Of the experiments that it runs."""
    standard_error: float | None
    """Of its gain, where the models are draws or the tree was too large to sum."""
    tree: Node | None = field(repr=False)
    """None under the random policy, and while experiments are under way."""


@dataclass(frozen=True)
class Batch:
    """Experiments to run at once."""

    experiments: tuple[str, ...]
    """Their names."""
    remaining_mocu: float
    """The expected MOCU after them all."""
    price: float
    """Of them all."""
    approximate: bool
    """Not every set was tried."""
    standard_error: float | None
    """Of its gain, where the models or the joint outcomes were sampled."""
    reason: str | None
    """Why the batch is empty."""


@dataclass(frozen=True)
class Findings(Generic[Details]):
    """What only a kind can say. The result is built from these, and never edited."""

    details: Details
    """Becomes `Result.details`."""
    sections: Sequence[Section] = ()
    """The same, as texts, tables and figures."""
    evppi: Mapping[str, Estimate] = field(default_factory=dict)
    """From `mocu.sampling.evppi.evppi`."""
    rivals: Mapping[str, float] = field(default_factory=dict)
    """The expected costs of operators that are listed only for comparison."""
    lead: bool = False
    """The sections are the answer, so they come first and there is no table of operators."""


@dataclass(frozen=True, kw_only=True)
class Result(Answer, Generic[Details]):
    """What to do now, what uncertainty costs, and which experiments to run."""

    title: str
    mocu: float
    """What knowing the true model would gain on average."""
    robust: Robust
    """The operator to choose now."""
    operators: Mapping[str, float]
    """The expected cost of each."""
    experiments: tuple[Ranked, ...]
    """Those on offer, by remaining MOCU plus weighted price."""
    plan: Plan
    """What the design's policy would run."""
    models: int
    """The size of the class."""
    ran: str
    """Where it was computed."""
    mocu_error: float | None
    """The standard error, where MOCU is an estimate."""
    effective_models: float | None
    """How many independent, equally weighted draws would be as precise."""
    operator_errors: Mapping[str, float] | None
    """The standard error of each operator's expected cost."""
    gap_errors: Mapping[str, float] | None
    """The standard error of each operator's distance from the robust one."""
    evppi: Mapping[str, float]
    """What learning each parameter or group exactly would gain, the greatest first."""
    evppi_errors: Mapping[str, float]
    """Their standard errors, where the class is sampled."""
    batch: Batch | None
    """Where one was asked for."""
    utilities: bool
    """Whether text shows costs negated."""
    cost_name: str
    """What text calls the cost."""
    details: Details = field(metadata=NOT_JSON)
    """What the kind adds. These keys join the JSON's top level."""
    cost_quantiles: Sequence[Section] = field(repr=False, metadata=NOT_JSON)
    """In a full result, how the best operators' costs vary over the class."""
    extra: Sequence[Section] = field(repr=False, metadata=NOT_JSON)
    """The sections that follow the plan."""
    extra_leads: bool = field(repr=False, metadata=NOT_JSON)
    """See `Findings.lead`."""

    @property
    def evpi(self) -> float:
        """The decision analyst's name for `mocu`."""
        return self.mocu

    @property
    def indistinct(self) -> list[str]:
        """Operators that noise leaves within two standard errors of the robust one."""
        return [
            name
            for name, error in (self.gap_errors or {}).items()
            if name != self.robust.operator
            and self.operators[name] - self.robust.expected_cost <= 2 * error
        ]

    def to_dict(self) -> dict[str, Json]:
        experiments: Json = [
            vars(ranked) | {"evsi": ranked.evsi, "net_gain_of_sampling": ranked.net_gain}
            for ranked in self.experiments
        ]
        derived = {"evpi": self.evpi, "indistinct": self.indistinct, **self.details}
        return json_object(self) | {"experiments": experiments} | json_object(derived)

    def headline(self) -> dict[str, str]:
        return {"Act now": self.robust.operator, "Run next": self.plan.first or "nothing"}

    def sections(self) -> list[Section]:
        advice: list[Section] = [Text(self._next(), lead=True), *self._caveats()]
        advice.append(Text(self._doubt()))
        planning = self._planning()
        ran = Text(f"Computed over {counted(self.models, 'model')}, {self.ran}.")
        if self.extra_leads:
            note = Text("The study names no cost, so the cost is the squared error of the answers.")
            later = [note, *advice, *self.cost_quantiles, *planning] if self.experiments else []
            return [*self.extra, *later, ran]
        operators = [self._operator_table(), *self.cost_quantiles]
        return [*self._now(), *advice, *operators, *planning, *self.extra, ran]

    @property
    def _measure(self) -> tuple[str, int]:
        """What text calls a cost, and the sign that it shows it with."""
        return ("utility", -1) if self.utilities else (self.cost_name, 1)

    def _now(self) -> list[Section]:
        (measure, sign), robust = self._measure, self.robust
        error = (self.operator_errors or {}).get(robust.operator)
        value = with_error(sign * robust.expected_cost, error)
        text = f"To act now, choose “{robust.operator}”. Its expected {measure} is {value}"
        if robust.operator != "none" and "none" in self.operators:
            text += f", against {number(sign * self.operators['none'])} for doing nothing"
        sections: list[Section] = [Text(f"{text}.", lead=True)]
        if rivals := self.indistinct:
            more = f" and {len(rivals) - 5} more" if len(rivals) > 5 else ""
            text = f"At this precision it cannot be told apart from {_quoted(rivals[:5])}{more}."
            sections.append(Text(text))
        return sections

    def _together(self, batch: Batch) -> str:
        if not batch.experiments:
            return f"Run no experiment: {batch.reason}."
        left = with_error(batch.remaining_mocu, batch.standard_error)
        text = (
            f"Run together: {_quoted(batch.experiments)}. That leaves, on average, MOCU {left} of "
            f"{number(self.mocu)}"
        )
        text += f", for a price of {number(batch.price)}." if batch.price else "."
        if batch.approximate:
            text += " The search was approximate: not every set was tried."
        return text

    def _next(self) -> str:
        if self.batch:
            return self._together(self.batch)
        (measure, sign), plan = self._measure, self.plan
        if plan.first is None:
            return f"Run no experiment: {plan.reason}."
        text = f"Run “{plan.first}” next. "
        if plan.remaining_mocu >= self.mocu * (1 - 1e-9) and plan.steps == 1:
            return (
                text + "Alone it cannot change the decision; it helps only with later experiments."
            )
        kind = "The best plan" if plan.policy == "dp" else f"The {plan.policy} plan"
        if plan.approximate:
            kind = f"Exact planning is too large here. An approximate plan ({plan.method})"
        if plan.steps == 1 and plan.policy != "random":
            text += "It"
        else:
            text += f"{kind} of up to {counted(plan.steps, 'experiment')}"
        text += (
            f" leaves, on average, MOCU {with_error(plan.remaining_mocu, plan.standard_error)} of "
            f"{number(self.mocu)}, and an expected {measure} of {number(sign * plan.expected_cost)}"
        )
        if plan.expected_price:
            text += f", for an expected price of {number(plan.expected_price)}"
        return text + (" (estimated)." if plan.standard_error is not None else ".")

    def _caveats(self) -> list[Section]:
        caveats: list[Section] = []
        chosen = (ranked for ranked in self.experiments if ranked.name == self.plan.first)
        noisy = any(0 < ranked.gain < 2 * (ranked.standard_error or 0) for ranked in chosen)
        if noisy and self.plan.steps == 1 and not self.batch:
            caveats.append(
                Text("Its gain is within two standard errors of zero, so it may be noise.")
            )
        if coarse := [ranked.name for ranked in self.experiments if ranked.lower_bound]:
            text = (
                f"The gain of {_quoted(coarse[:5])}{' and others' if coarse[5:] else ''} is a "
                "lower bound: with so many groups or readings, plans see only a few bins of each."
            )
            caveats.append(Text(text))
        return caveats

    def _doubt(self) -> str:
        text = (
            f"MOCU (EVPI) is {with_error(self.mocu, self.mocu_error)}: what knowing the true "
            "model would gain on average, and so the most that any experiments can be worth."
        )
        if self.mocu_error is not None:
            text += " These figures are Monte Carlo estimates; ± is one standard error."
        if self.effective_models is not None:
            text += f" The effective number of sampled models is {self.effective_models:,.0f}."
        return text

    def _operator_table(self) -> Table:
        (measure, sign), robust, errors = self._measure, self.robust, self.operator_errors
        columns = ["Operator", f"Expected {measure}", "Behind the best"]
        rows: list[list[Cell]] = []
        for name in sorted(self.operators, key=lambda n: (n != robust.operator, self.operators[n])):
            cost = self.operators[name]
            rows.append([name, sign * cost, max(0.0, cost - robust.expected_cost)])
            if errors:
                rows[-1].append(errors.get(name))
        return Table(
            "Operators", [*columns, "Standard error"] if errors else columns, rows, shown=6
        )

    def _planning(self) -> list[Section]:
        sections: list[Section] = []
        if self.experiments:
            sections.append(self._experiment_table())
        if any((gains := {ranked.name: ranked.gain for ranked in self.experiments}).values()):
            title = "The value of each experiment"
            sections.append(bars(title, gains, "expected fall in MOCU (EVSI)"))
        if self.plan.tree and self.plan.first and not self.batch:
            sections.append(Tree("The plan", branch_of([self.plan.tree])))
        if self.evppi:
            title, columns = "Learning parameters exactly", ["Parameters", "EVPPI"]
            rows: list[list[Cell]] = [[name, value] for name, value in self.evppi.items()]
            if self.evppi_errors:
                columns.append("Standard error")
                rows = [[*row, self.evppi_errors[str(row[0])]] for row in rows]
            sections += [Table(title, columns, rows), bars(title, self.evppi, "EVPPI")]
        return sections

    def _experiment_table(self) -> Table:
        columns = {"Experiment": "name", "Remaining MOCU": "remaining_mocu", "Gain (EVSI)": "gain"}
        if any(ranked.price for ranked in self.experiments):
            columns |= {"Price": "price", "Net gain of sampling": "net_gain"}
        if self.experiments[0].standard_error is not None:
            columns["Standard error"] = "standard_error"
        if self.experiments[0].information is not None:
            columns["Information (nats)"] = "information"
        rows = [[getattr(ranked, key) for key in columns.values()] for ranked in self.experiments]
        return Table("Experiments, each on its own", list(columns), rows)


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f"“{name}”" for name in names)
