"""A real scheduler and real workers, on loopback, in a folder with none of the user's code."""

import json
import os
import subprocess
import sys
from contextlib import closing

import pytest
from project import wait_until

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class DaskCluster:
    def __init__(self, folder):
        self.folder = folder
        self.workers = {}
        self._processes = []
        contact = folder / "scheduler.json"
        (bare := folder / "dask-alone").mkdir()
        (bare / "sandbox.py").write_text("raise ImportError('a scheduler needs only Dask')")
        options = "--port", "0", "--scheduler-file", contact
        self.scheduler = self._start("scheduler", *options, PYTHONPATH=str(bare))
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        self.address = json.loads(contact.read_text())["address"]

    def add_workers(self, *names, **env):
        for name in names:
            options = "--no-nanny", "--nthreads", "1", "--local-directory", self.folder / name
            self.workers[name] = self._start(
                "worker", self.address, *options, log=name, WORKER_NAME=name, **env
            )
        for name in names:
            wait_until(lambda name=name: "Registered to" in self.log(name))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def leftovers(self):
        return list(self.folder.glob("*/*/worker-*/sandbox-*"))

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, role, *words, log="scheduler", **env):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *words, *LOOPBACK]
        env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | env
        with (self.folder / f"{log}.log").open("w") as out:
            process = subprocess.Popen(command, cwd=self.folder, env=env, stdout=out, stderr=out)
        self._processes.append(process)
        return process


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two workers, shared by the tests that leave them whole."""
    pytest.importorskip("distributed")
    with closing(DaskCluster(tmp_path_factory.mktemp("cluster"))) as made:
        made.add_workers("one", "two")
        yield made


@pytest.fixture
def empty_cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    with closing(DaskCluster(tmp_path_factory.mktemp("cluster"))) as made:
        yield made
