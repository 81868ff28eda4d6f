"""A cluster of two nodes on this machine, with no accounting. `make test-slurm` gives it a network of its own."""

import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.commands import wait_for


@pytest.fixture(autouse=True)
def _a_cache_for_each_test(own_cache, shared_cache):
    """The tests look at what is left in its `slurm` folder."""
    (shared_cache / "probes").mkdir(parents=True, exist_ok=True)
    own_cache.mkdir()
    (own_cache / "probes").symlink_to(shared_cache / "probes")


CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
KillWait=2
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=2 RealMemory=2000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=2 RealMemory=2000
PartitionName=usual Nodes=n1,n2 Default=YES PriorityTier=1
PartitionName=urgent Nodes=n1,n2 PriorityTier=2
"""


def idle_nodes():
    listed = subprocess.run(
        ["sinfo", "-h", "-N", "-p", "usual", "-t", "idle", "-o", "%T"], capture_output=True, text=True
    )
    return listed.stdout.split().count("idle")


@pytest.fixture(scope="session")
def _daemons():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, host=socket.gethostname().partition(".")[0]))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            stack.callback(daemon.terminate)

        files = {name: folder / f"munge.{name}" for name in ("key", "pid", "seed", "log")}
        options = [f"--{name}-file={path}" for name, path in files.items()]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *options)
        wait_for((folder / "munge.socket").exists)
        start("slurmctld", "-D", "-i")
        for node in ("n1", "n2"):
            start("slurmd", "-D", "-N", node)
        yield


@pytest.fixture(autouse=True)
def _idle_cluster(_daemons):
    wait_for(lambda: idle_nodes() == 2)
    yield
    subprocess.run(["scancel", "--me"], check=True)
    wait_for(lambda: idle_nodes() == 2)
