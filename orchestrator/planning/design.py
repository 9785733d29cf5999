"""The `[design]` table of a study."""

from typing import Annotated, Literal

from pydantic import Field

from mocu.inputs.schema import Price, Schema, Seed

MAX_STEPS = 1000
POLICIES = ("dp", "greedy", "entropy", "random")


class Design(Schema):
    """How experiments are chosen, and what limits them."""

    policy: Literal["greedy", "dp", "entropy", "random"] = "greedy"
    """The best next step, the best whole plan, the most information, or any at random."""
    horizon: Annotated[int, Field(ge=0, le=MAX_STEPS)] | None = None
    """The most experiments in all. Without it, plans look one ahead and campaigns have no cap."""
    price_weight: Price | None = None
    """Cost units for one unit of price."""
    budget: Price | None = None
    """The most to spend. Only what is affordable is offered."""
    tolerance: Price = 0.0
    """Stop once MOCU is no more than this."""
    exact: bool = False
    """Refuse, and do not approximate, where dynamic programming is too large."""
    seed: Seed = 0
    """Of random policies and simulated truths."""
