"""Two processes on the loopback interface, with two virtual devices each."""

import json
import os
import socket
import subprocess
import sys

import jax
import numpy as np
from numpy.testing import assert_allclose

import pacsquared as p2


def fit(**training):
    data = np.random.default_rng(0).normal(2, 3, 1000)
    model = p2.Model(lambda key: jax.random.normal(key), lambda mean, x: -0.5 * (x - mean) ** 2)
    # 31 rows a batch do not divide among four devices.
    settings = p2.Training(steps=3000, batch_size=31, learning_rate=0.1, patience=2, **training)
    fitted = p2.fit(model, data, training=settings, validation=data)
    return {"steps": int(fitted.history.step[-1]), "members": np.asarray(fitted.members).tolist()}


def test_two_hosts_match_one_device_stop_together_and_one_saves(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    hosts = [
        subprocess.Popen([sys.executable, __file__, address, host], cwd=tmp_path, env=environment)
        for host in "01"
    ]
    try:
        expected = fit()
        assert [host.wait(timeout=200) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
    for host in "01":
        found = json.loads((tmp_path / f"{host}.json").read_text())
        assert found["devices"] == 4
        assert found["steps"] == expected["steps"] < 3000
        assert_allclose(found["members"], expected["members"], rtol=1e-4)
    assert [path.name for path in tmp_path.glob("*.checkpoint")] == ["0.checkpoint"]


if __name__ == "__main__":
    from pathlib import Path

    address, host = sys.argv[1:]
    jax.config.update("jax_num_cpu_devices", 2)
    jax.distributed.initialize(
        address,
        2,
        int(host),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    result = fit(devices=jax.devices(), checkpoint=f"{host}.checkpoint")
    Path(f"{host}.json").write_text(json.dumps(result | {"devices": jax.device_count()}))
