"""A real Ray cluster whose workers each have their own network, host name and temporary folder."""

import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.cluster.waiting import wait_for
from tests.projects import environment

HEAD = "10.77.0.1"
ADDRESS = f"{HEAD}:6379"
LOGIN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
RAY = str(Path(sys.executable).with_name("ray"))
_FOR_TESTS = {"PYTHONUNBUFFERED": 1, "RAY_worker_niceness": 0}  # on a busy machine, nice workers would starve
_SMALL = ["--object-store-memory=200000000", "--disable-usage-stats", "--block"]
# Ray would take most of a minute to notice that a node has died.
_QUICK_TO_NOTICE = {"RAY_health_check_period_ms": 500, "RAY_health_check_initial_delay_ms": 1000}


def _ip(*commands):
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)


class RayNodes:
    """A head that takes no work, in the tests' private network, and workers from which `hidden` is hidden."""

    def __init__(self, hidden):
        self.hidden = hidden
        self.folder = Path(tempfile.mkdtemp(prefix="ray"))  # short, as Ray keeps its sockets here
        self.processes = {}
        self.started = 0
        _ip("link add ray type bridge", f"address add {HEAD}/24 dev ray", "link set ray up")
        head = ["--head", f"--node-ip-address={HEAD}", "--num-cpus=0", "--include-dashboard=false"]
        self._start("head", [], [RAY, "start", *head, f"--temp-dir={self.folder}", *_SMALL], _QUICK_TO_NOTICE)
        self.await_node("head")

    def _start(self, name, namespaces, command, variables):
        """Each node has its own process tree, so that killing its first process is like pulling its plug."""
        private = ["unshare", *namespaces, "--pid", "--mount-proc", "--kill-child"]
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [*private, *command],
                env=environment(**_FOR_TESTS, **LOGIN, **variables),
                cwd="/",
                stdout=log,
                stderr=log,
            )

    def await_node(self, *names):
        for name in names:
            log = self.folder / f"{name}.log"
            wait_for(lambda name=name, log=log: self.processes[name].poll() or "runtime started" in log.read_text())
            assert self.processes[name].poll() is None, log.read_text()

    def add_worker(self, name, **variables):
        """Start a worker with one core. It joins a few seconds later."""
        self.started += 1
        address = f"10.77.0.{self.started + 1}"
        start = [RAY, "start", f"--address={ADDRESS}", f"--node-ip-address={address}", "--num-cpus=1", *_SMALL]
        script = [
            "until ip link show eth0 >/dev/null 2>&1; do sleep 0.05; done",
            f"ip link set lo up; ip address add {address}/24 dev eth0; ip link set eth0 up; hostname {name}",
            *(f"mount -t tmpfs none {shlex.quote(str(folder))}" for folder in (self.hidden, self.folder)),
            f"exec {shlex.join(start)}",
        ]
        variables |= {"TMPDIR": self.folder}
        self._start(name, ["--net", "--uts"], ["sh", "-ec", "\n".join(script)], variables)
        pid = self.processes[name].pid
        wait_for(lambda: Path(f"/proc/{pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink())
        link = f"ray{self.started}"
        _ip(f"link add {link} type veth peer name eth0 netns {pid}", f"link set {link} master ray up")

    def sees(self, name, path):
        return os.listdir(f"/proc/{self.processes[name].pid}/root{path}")  # noqa: PTH208

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def close(self):
        for name in list(self.processes):
            self.kill(name)
        _ip("link delete ray")
        shutil.rmtree(self.folder, ignore_errors=True)
