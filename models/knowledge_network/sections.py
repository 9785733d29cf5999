"""A knowledge network's findings as text, tables and figures."""

from functools import partial
from typing import Any

from mocu.models.knowledge_network import figures
from mocu.reports.document import Figure, Section, Table, Text, number, with_error

FEW_EFFECTIVE = 100


def sections(found: dict[str, Any], nodes: list[str], lead: bool) -> list[Section]:
    """`found` is what the JSON holds. With `lead`, the first answer is the headline."""
    parts = [*_answers(found, lead), *_conflicts(found), *_dropped(found)]
    if replaced := found["replaced_tables"]:
        parts.append(Text(f"Statements replace the known table of: {', '.join(replaced)}."))
    if found["cases"]:
        parts.append(Text(f"The statements were updated with {found['cases']:,.10g} cases."))
    if found["edges"] and len(nodes) <= figures.MAX_NODES:
        parts.append(figures.network(nodes, found["edges"]))
    return parts


def _answers(found: dict[str, Any], lead: bool) -> list[Section]:
    queries = [query for query in found["queries"] if query["mean"] is not None]
    parts: list[Section] = [
        Text(f"{query['name']} has no answer: the results rule its evidence out.")
        for query in found["queries"]
        if query["mean"] is None
    ]
    if not queries:
        return parts
    first = queries[0]
    level = f"{100 * found['credibility']:g}%"
    headline = f"{first['name']} is {number(first['mean'])}."
    if first["sd"]:
        headline = (
            f"{first['name']} is {with_error(first['mean'], first['standard_error'])} (one Monte "
            f"Carlo standard error), with a {level} credible interval of {number(first['low'])} "
            f"to {number(first['high'])}."
        )
    if found["average"] != "bayes":
        parts.append(Text("Models are averaged without regard to how well they fit the evidence."))
    parts += [
        Text(
            f"The evidence of {query['name']} leaves only {query['effective_models']:.0f} sampled "
            "models effective, so its error is itself unsure. Raise `samples`."
        )
        for query in queries
        if query["sd"] and query["effective_models"] < FEW_EFFECTIVE
    ]
    columns = ["Query", "Mean", f"{level} from", "to", "Standard error"]
    rows = [[q[key] for key in ("name", "mean", "low", "high", "standard_error")] for q in queries]
    draw = partial(figures.intervals, queries, level)
    return [
        *([Text(headline, lead=True)] if lead else []),
        Table("Queries", columns, rows, shown=40),
        *parts,
        Figure("Each answer and its credible interval", draw, figures.size_for(len(queries))),
    ]


def _conflicts(found: dict[str, Any]) -> list[Section]:
    if not found["statements"]:
        return []
    disputed = [topic for topic in found["topics"] if len(topic["classes"]) > 1]
    classes = [one for topic in disputed for one in topic["classes"]]
    chances = {"Prior": "prior"} | ({"After dropping": "chance"} if found["dropped"] else {})
    if any(s["posterior"] != s["chance"] for s in [*found["statements"], *classes]):
        chances |= {"Posterior": "posterior", "Standard error": "standard_error"}
    rows = [
        [
            ": ".join(dict.fromkeys([s["name"], s["claim"]])),
            s["source"],
            s["weight"],
            *(s[key] for key in chances.values()),
        ]
        for s in found["statements"]
    ]
    columns = ["Statement", "Source", "Weight", *chances]
    statements = Table("Statements, and the chance that each holds", columns, rows)
    if not disputed:
        return [statements, Text("No two statements conflict.")]
    votes = [
        [v["subject"], v["feature"], v["side"], v["weight"], v["share"], ", ".join(v["sources"])]
        for topic in disputed
        for v in topic["votes"]
    ]
    rows = [[one["name"], *(one[key] for key in chances.values())] for one in classes]
    columns = ["About", "Feature", "Side", "Weight", "Share", "Sources"]
    draw = partial(figures.weights, classes, "Posterior" in chances)
    return [
        statements,
        Table("Conflicts, and how each was weighed", columns, votes),
        Table("Classes in dispute", ["Class", *chances], rows),
        Figure("The weight of each class", draw, figures.size_for(len(classes))),
    ]


def _dropped(found: dict[str, Any]) -> list[Section]:
    parts: list[Section] = []
    if found["dropped"]:
        weight = with_error(found["dropped_weight"], found["dropped_error"])
        rows = [list(row.values()) for row in found["dropped"]]
        parts += [
            Text(f"Empty or cyclic classes held {weight} of the prior. The rest were scaled up."),
            Table("Dropped classes", ["Class", "Reason", "Weight"], rows),
        ]
    for statement in found["statements"]:
        if statement["name"] in found["unsatisfiable"]:
            source = f" ({statement['source']})" if statement["source"] else ""
            parts.append(Text(f"No network that is left satisfies “{statement['name']}”{source}."))
    return parts
