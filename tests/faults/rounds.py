"""Which fault a seed gives."""

import inspect

from tests.faults import of_the_engine, of_the_host
from tests.faults.scene import Scene

FAULTS = {
    name: function
    for module in (of_the_host, of_the_engine)
    for name, function in vars(module).items()
    if inspect.isfunction(function) and function.__module__ == module.__name__ and not name.startswith("_")
}


def play(fault, seed):
    with Scene(seed) as scene:
        FAULTS[fault](scene)
