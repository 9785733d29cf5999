"""Choose the next experiment by what uncertainty costs the decision.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mocu.api import check as check
    from mocu.api import report as report
    from mocu.api import run as run
    from mocu.api import schema as schema
    from mocu.api import simulate as simulate
    from mocu.api import vary as vary
    from mocu.campaigns.campaign import Campaign as Campaign
    from mocu.campaigns.status import Status as Status
    from mocu.engine.connection import connect as connect
    from mocu.errors import InputError as InputError
    from mocu.errors import MocuError as MocuError
    from mocu.experiments.experiment import Experiment as Experiment
    from mocu.experiments.schema import ExperimentKeys as ExperimentKeys
    from mocu.inputs.priors.schema import Prior as Prior
    from mocu.planning.design import Design as Design
    from mocu.problem import Problem as Problem
    from mocu.results import Result as Result
    from mocu.sampling.problem import ParametricProblem as ParametricProblem
    from mocu.study import Study as Study
    from mocu.study import load as load

    __version__: str

_HOMES = {
    "Campaign": "campaigns.campaign",
    "Design": "planning.design",
    "Experiment": "experiments.experiment",
    "ExperimentKeys": "experiments.schema",
    "InputError": "errors",
    "MocuError": "errors",
    "ParametricProblem": "sampling.problem",
    "Prior": "inputs.priors.schema",
    "Problem": "problem",
    "Result": "results",
    "Status": "campaigns.status",
    "Study": "study",
    "check": "api",
    "connect": "engine.connection",
    "load": "study",
    "report": "api",
    "run": "api",
    "schema": "api",
    "simulate": "api",
    "vary": "api",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:  # so that an editor reports a name that does not exist

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("mocu")
        if name not in _HOMES:
            raise AttributeError(f"module 'mocu' has no attribute {name!r}")
        return getattr(import_module(f"mocu.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
