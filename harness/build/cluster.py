"""`--scheduler ADDRESS`. Dask is imported only where the option is given."""

from collections.abc import Mapping
from typing import Any

from harness.build.running import Measurer
from harness.errors import UsageError
from harness.store.manifest import Manifest
lazy from harness.build.coordinator import Coordinator


def refuse_unusable(scheduler: str | None, given: Mapping[str, Any]) -> None:
    if scheduler is None:
        return
    if given.get("resource_profile"):
        raise UsageError("A resource round is measured on one machine. Leave out --scheduler.")
    try:
        from distributed.comm.addressing import get_address_host_port
    except ModuleNotFoundError:
        raise UsageError("--scheduler needs Dask. To install it: pip install 'headless-bench[cluster]'") from None
    try:
        usable = "@" not in scheduler and 0 < get_address_host_port(scheduler)[1] < 1 << 16
    except ValueError:
        usable = False
    if not usable:
        raise UsageError("--scheduler: give the address that `dask scheduler` prints, such as tcp://HOST:8786.")


def on_cluster(scheduler: str, manifest: Manifest) -> Measurer:
    manifest.parameters.host_telemetry = "off"  # it would be of this machine, which measures nothing
    return Coordinator(scheduler, manifest).measure
