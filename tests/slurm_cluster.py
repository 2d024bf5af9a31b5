"""A real Slurm of two nodes, on loopback in a network namespace of its own. It needs root and Debian's packages."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from harness import wait_for

NODES = {"n1": 17001, "n2": 17002}
ARRAY_LIMIT = 2

_CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
MaxArraySize={array_limit}
{nodes}
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=spot Nodes=ALL PriorityTier=1 PreemptMode=CANCEL
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""
# With 127.0.0.1 alone, getaddrinfo fails in every daemon.
_NAMESPACE = "hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && exec cat"


class Cluster:
    def __init__(self, folder):
        self.folder, self._daemons, self._frozen = Path(folder), {}, {}
        self._variables = {name: value for name, value in os.environ.items() if not name.startswith("SLURM")}
        self._variables |= {"SLURM_CONF": str(self.folder / "slurm.conf"), "PYTHONPATH": str(Path(__file__).parent)}

    def __enter__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._holder = subprocess.Popen(["unshare", "--net", "--uts", "sh", "-c", _NAMESPACE], **pipes)
        try:
            assert self._holder.stdout.readline() == b"up\n"
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        """End all that is in the namespace, since a job's processes are no children of the daemon that started it."""
        if self._holder.poll() is None:
            _kill(self._inside())
        for process in (*self._daemons.values(), self._holder):
            process.communicate()

    def start(self, *command, **options):
        entered = ["nsenter", f"--target={self._holder.pid}", "--net", "--uts", *map(str, command)]
        return subprocess.Popen(entered, **{"env": self._variables | options.pop("variables", {}), **options})

    def ask(self, *command):
        with self.start(*command, stdout=subprocess.PIPE, text=True, cwd=self.folder) as process:
            return process.communicate(timeout=60)[0].strip()

    def rlcompare(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # A shell that starts the tests in the background has them ignore SIGINT.
        command = ("env", "--default-signal=INT", sys.executable, "-m", "rlcompare")
        return self.start(*command, *arguments, text=True, **pipes, **options)

    def jobs(self, columns="%i", states="pending,running,completing"):
        return self.ask("squeue", "--noheader", "--array", f"--states={states}", f"--format={columns}").splitlines()

    def freeze_node(self, node):
        """Return its processes. Slurm would notice the silence after SlurmdTimeout, and is told at once instead."""
        self._frozen[node] = self._processes_on(node)
        for process in self._frozen[node]:
            process.suspend()
        self.ask("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=lost")
        return self._frozen[node]

    def kill_node(self, node):
        """As a power cut would."""
        _kill(self._frozen.get(node) or self.freeze_node(node))
        del self._frozen[node]
        self._daemons.pop(node).wait()

    def reset(self):
        """Leave no job, and both nodes idle."""
        for node in list(self._frozen):
            self.kill_node(node)
        for job in self.jobs():
            self.ask("scancel", job)
        for node in NODES:
            if node not in self._daemons:
                self._daemon(node, "slurmd", "-D", "-N", node)
        for line in self.ask("sinfo", "--noheader", "--Node", "--partition=main", "--format=%N %t").splitlines():
            if "down" in line or "drain" in line:
                self.ask("scontrol", "update", f"NodeName={line.split()[0]}", "State=RESUME")
        wait_for(lambda: self.ask("sinfo", "--noheader", "--partition=main", "--format=%D %t") == f"{len(NODES)} idle")

    def _start(self):
        node = "NodeName={} NodeHostname=localhost NodeAddr=127.0.0.1 Port={} CPUs=2 RealMemory=4096"
        nodes = "\n".join(node.format(*pair) for pair in NODES.items())
        config = _CONFIG.format(folder=self.folder, nodes=nodes, array_limit=ARRAY_LIMIT)
        (self.folder / "slurm.conf").write_text(config)
        (self.folder / "munge.key").touch(0o600)
        (self.folder / "munge.key").write_bytes(os.urandom(128))
        files = [f"--{part}-file={self.folder}/munge.{part}" for part in ("key", "pid", "seed")]
        # Without --force it refuses a folder that other users cannot enter, as pytest's are.
        self._daemon("munged", "munged", "--foreground", "--force", f"--socket={self.folder}/munge.socket", *files)
        wait_for((self.folder / "munge.socket").exists)
        self._daemon("slurmctld", "slurmctld", "-D")
        wait_for(lambda: "UP" in self.ask("scontrol", "ping"))
        self.reset()

    def _daemon(self, name, *command):
        with (self.folder / f"{name}.log").open("a") as log:
            self._daemons[name] = self.start(
                "setpriv", "--pdeathsig=KILL", *command, stdout=log, stderr=log, cwd=self.folder
            )

    def _processes_on(self, node):
        """The node's daemon, the keepers of its jobs, and all that those have started."""
        found = [psutil.Process(self._daemons[node].pid)]
        for process in self._inside():
            with suppress(psutil.Error):
                if process.environ().get("SLURMD_NODENAME") == node:
                    found += [process, *(each for each in process.parents() if each.name() == "slurmstepd")]
        return list(dict.fromkeys(found))

    def _inside(self):
        ours, found = Path(f"/proc/{self._holder.pid}/ns/net").readlink(), []
        assert ours != Path("/proc/self/ns/net").readlink()
        for process in psutil.process_iter():
            with suppress(OSError):
                found += [process] * (Path(f"/proc/{process.pid}/ns/net").readlink() == ours)
        return found


def _kill(processes):
    """All are frozen first, so that none can react to the death of another."""
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                act(process)
