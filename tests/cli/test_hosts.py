"""`fit` as two processes on the loopback interface."""

import json
import signal
import time

import pytest
from numpy.testing import assert_allclose

# 31 rows a batch do not divide between two hosts.
SMALL = ["--hidden", "4", "--batch-size", "31"]
FLAGS = ["--target", "body_mass_g", "--json", *SMALL]


def start(two_hosts, tables, *flags):
    def line(address, host):
        joining = ["--coordinator", address, "--hosts", 2, "--host", host]
        return ["-m", "pacsquared", "fit", tables[host], "--out", f"{host}.p2", *joining, *flags]

    return two_hosts(line)


def finish(hosts):
    outs, errors = zip(*(host.communicate(timeout=200) for host in hosts), strict=True)
    return [host.returncode for host in hosts], outs, errors


def test_two_hosts_match_one_device_and_one_saves(two_hosts, cli, examples, tmp_path):
    train, flags = examples / "penguins-train.csv", [*FLAGS, "--steps", 32]
    hosts = start(two_hosts, [train, train], *flags)
    alone = cli("fit", train, "--out", tmp_path / "alone.p2", *flags).json
    statuses, outs, errors = finish(hosts)
    assert statuses == [0, 0], errors
    assert (json.loads(outs[0]).keys(), outs[1]) == (alone.keys(), "")
    assert {path.name for path in tmp_path.glob("*.p2")} == {"alone.p2", "0.p2"}
    found, expected = (
        [[float(row[name]) for name in ("mean", "sd")] for row in cli("predict", model, train).rows]
        for model in (tmp_path / "0.p2", tmp_path / "alone.p2")
    )
    assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_on_one_host_stops_both(two_hosts, examples, tmp_path):
    train = examples / "penguins-train.csv"
    hosts = start(two_hosts, [train, train], *FLAGS, "--steps", 960, "--checkpoint", "saved")
    while not any(tmp_path.glob("saved/*.checkpoint")) and hosts[0].poll() is None:
        time.sleep(0.02)
    hosts[1].send_signal(signal.SIGINT)
    statuses, _, errors = finish(hosts)
    assert statuses == [130, 130], errors
    assert not list(tmp_path.glob("*.p2"))


def test_a_failure_on_one_host_ends_both(two_hosts, examples):
    hosts = start(two_hosts, [examples / "penguins-train.csv", "absent.csv"], *FLAGS)
    statuses, _, errors = finish(hosts)
    assert statuses == [1, 1]
    assert "another host failed" in errors[0]
    assert "absent.csv" in errors[1]
