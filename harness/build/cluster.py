"""`--scheduler ADDRESS`. Dask is imported only where the option is given."""

from collections.abc import Callable

from harness.build.running import Measurer
from harness.errors import UsageError
from harness.runner.measure import measure
from harness.store.manifest import Manifest


def measurer_for(scheduler: str | None) -> Callable[[Manifest], Measurer]:
    """Refuses a bad address before anything is set up."""
    if scheduler is None:
        return lambda _: measure
    try:
        from distributed.comm.addressing import get_address_host_port

        from harness.build.coordinator import Coordinator
    except ModuleNotFoundError as error:
        raise UsageError(
            f"--scheduler needs Dask, and {error.name} is not installed. Run: pip install 'headless-bench[cluster]'"
        ) from None
    try:
        usable = "@" not in scheduler and 0 < get_address_host_port(scheduler, strict=False)[1] < 1 << 16
    except (ValueError, NotImplementedError):
        usable = False
    if not usable:
        raise UsageError("--scheduler: give the address that `dask scheduler` prints, such as tcp://10.0.0.1:8786.")
    return lambda manifest: Coordinator(scheduler, manifest).measure
