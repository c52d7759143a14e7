"""Two processes on the loopback interface, with two virtual devices each."""

import json
import sys

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pacsquared as p2


def fit(**training):
    data = np.random.default_rng(0).normal(2, 3, 1000)
    model = p2.Model(lambda key: jax.random.normal(key), lambda mean, x: -0.5 * (x - mean) ** 2)
    # 31 rows a batch do not divide among four devices.
    settings = p2.Training(steps=3000, batch_size=31, learning_rate=0.1, patience=2, **training)
    fitted = p2.fit(model, data, training=settings, validation=data)
    return {"steps": int(fitted.history.step[-1]), "members": np.asarray(fitted.members).tolist()}


def test_two_hosts_match_one_device_stop_together_and_one_saves(two_hosts, tmp_path):
    hosts = two_hosts(lambda address, host: [__file__, address, host], devices=2)
    expected = fit()
    errors = [host.communicate(timeout=200)[1] for host in hosts]
    assert [host.returncode for host in hosts] == [0, 0], errors
    for host in "01":
        found = json.loads((tmp_path / f"{host}.json").read_text())
        assert found["devices"] == 4
        assert found["steps"] == expected["steps"] < 3000
        assert_allclose(found["members"], expected["members"], rtol=1e-4)
    assert [path.name for path in tmp_path.glob("*.checkpoint")] == ["0.checkpoint"]


if __name__ == "__main__":
    from pathlib import Path

    address, host = sys.argv[1:]
    jax.distributed.initialize(
        address,
        2,
        int(host),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    result = fit(devices=jax.devices(), checkpoint=f"{host}.checkpoint")
    with pytest.raises(p2.InputError, match="different checkpoints"):
        fit(devices=jax.devices(), checkpoint=f"{host}.checkpoint")
    with pytest.raises(p2.InputError, match="different work"):
        fit(devices=jax.devices(), weight_decay=int(host))
    Path(f"{host}.json").write_text(json.dumps(result | {"devices": jax.device_count()}))
