import os
import signal
import socket
import subprocess
import sys
from unittest.mock import patch

import pytest
from hypothesis import settings

os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("PYTENSOR_FLAGS", "cxx=,mode=FAST_COMPILE")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def quick_compilation():
    """For programs that are tiny and run once, where optimising would be most of the time."""
    import jax

    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(autouse=True)
def single_precision():
    """PyTensor turns on JAX's double precision for the whole process, when it first meets JAX."""
    yield
    if "pytensor.link.jax.dispatch" in sys.modules:
        sys.modules["jax"].config.update("jax_enable_x64", False)


@pytest.fixture(autouse=True)
def own_registrations():
    """What a test or an example registers is forgotten after it."""
    from pacsquared._core.registry import ADJUSTMENTS, SCORES, TARGETS

    with patch.dict(ADJUSTMENTS), patch.dict(SCORES), patch.dict(TARGETS):
        yield


@pytest.fixture
def ctrl_c():
    """Let SIGINT reach this process and its children: a background job ignores it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def two_hosts(tmp_path):
    """Start Python twice in tmp_path, with the arguments that ``line(address, host)`` gives.

    The address is a free port on the loopback interface. Each host has virtual ``devices``.
    """
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment |= {"JAX_PLATFORMS": "cpu", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    environment |= {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    started = []

    def start(line, devices=1):
        environment["JAX_NUM_CPU_DEVICES"] = str(devices)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        for host in range(2):
            command = [sys.executable, *map(str, line(address, host))]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes))
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()
