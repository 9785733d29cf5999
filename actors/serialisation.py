"""Sending objects to actors together with the user's own code that they refer to."""

import site
import sys
import sysconfig
import threading
from types import ModuleType
from typing import Any

import ray
from ray import cloudpickle

from mocu.errors import InputError

_lock = threading.Lock()


def _users_modules() -> list[ModuleType]:
    """Modules that were not installed, so that another machine will not have them."""
    paths = sysconfig.get_paths()
    installed = (paths["stdlib"], *site.getsitepackages(), site.getusersitepackages())
    return [
        module
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType)
        and name == module.__dict__.get("__name__")
        and name.partition(".")[0] not in ("mocu", "__main__")
        and (file := module.__dict__.get("__file__") or "").endswith(".py")
        and not file.startswith(installed)
        and "-packages" not in file
    ]


def send(value: object) -> Any:
    """A reference that this process holds, so that replacement actors can read it too."""
    with _lock:
        already = cloudpickle.cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in _users_modules() if module.__name__ not in already]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return ray.put(value)
        except (TypeError, cloudpickle.pickle.PicklingError) as error:
            cause = str(error.__cause__ or error).splitlines()[0]
            raise InputError(
                f"the model cannot be sent to actors: {cause}. Open files and connections inside "
                "the function that uses them, or run with 0 actors."
            ) from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
