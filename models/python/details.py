"""What a study on the user's own functions adds to its result."""

from typing import NotRequired, TypedDict


class Summary(TypedDict):
    """The posterior of one quantity."""

    mean: float
    sd: float
    lower: float
    median: float
    upper: float
    standard_errors: NotRequired[dict[str, float]]
    """Of the mean and of each quantile, where the class is sampled."""


class PythonDetails(TypedDict, total=False):
    """Each key is there if the study asked for it."""

    estimates: dict[str, Summary]
    """For each quantity in `report`."""
    interval: float
    """The chance between each `lower` and `upper`."""
    mode: dict[str, float | str]
    """The most probable parameters, and the reported quantities there."""
