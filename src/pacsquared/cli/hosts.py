"""The flags that spread a command over several devices and hosts."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pacsquared._checks import check_count
from pacsquared.errors import InputError


def device_count(devices: str | None, coordinator: str | None) -> int | Literal["all"] | None:
    """The value of --devices."""
    if devices is None:
        return None if coordinator is None else "all"
    if devices == "all":
        return "all"
    if coordinator is not None:
        raise InputError("several hosts use all their devices; leave out --devices")
    try:
        return int(devices)
    except ValueError:
        raise InputError(f'--devices takes a number or "all", not {devices!r}') from None


@contextmanager
def join(coordinator: str | None, hosts: int | None, host: int | None) -> Iterator[None]:
    """Meet the other hosts, if any. A failure in the block then ends the command on all."""
    if (coordinator, hosts, host) == (None, None, None):
        yield
        return
    if coordinator is None or hosts is None or host is None:
        raise InputError("--coordinator, --hosts and --host go together; give all three")
    check_count("--hosts", hosts, most=2**31 - 1)
    check_count("--host", host, least=0, most=hosts - 1)
    address, _, port = coordinator.rpartition(":")
    if not (address and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"--coordinator takes host 0's ADDRESS:PORT, not {coordinator!r}")

    # JAX would otherwise take over SIGTERM, and the command would outlive it.
    os.environ.setdefault("JAX_ENABLE_PREEMPTION_SERVICE", "false")
    _reserve_standard_output()
    import jax

    from pacsquared._engine.devices import Placement

    jax.distributed.initialize(
        coordinator,
        hosts,
        host,
        cluster_detection_method="deactivate",
        # JAX's own default is to listen on every interface.
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator),
    )
    with Placement(jax.devices()).together():
        yield


def _reserve_standard_output() -> None:
    """Send to standard error what the library that connects CPUs prints, or it spoils --json."""
    sys.stdout.flush()
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
    os.dup2(2, 1)
