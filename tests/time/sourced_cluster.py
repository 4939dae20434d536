"""A whole cluster in which each node has a time source of its own, which `dev` cannot give."""

import signal
import subprocess

from clusters import TrueKeeper
from time_lab import BINARY, free_port


class SourcedCluster(TrueKeeper):
    """Takes each node's sidecar. Starting it does not wait for it to serve."""

    def __init__(self, lab, sidecars):
        super().__init__(lab.folder, nodes=len(sidecars))
        self.lab, self.sidecars = lab, sidecars

    def start(self):
        self._issue_certificate()
        peers = [f"127.0.0.1:{free_port()}" for _ in self.nodes]
        self.processes = [
            self.lab.spawn(
                *(BINARY, "node", f"--index={node}", f"--peers={','.join(peers)}"),
                *(f"--peer-listen={peers[node]}", f"--client-listen={self.hosts(node)}"),
                *(f"--data-dir={self.folder}/data-{node}", f"--run-dir={sidecar.run_dir}"),
                f"--tls-dir={self.folder}",
            )
            for node, sidecar in enumerate(self.sidecars)
        ]

    def _issue_certificate(self):
        """One that signs itself, and so is its own CA."""
        certificate = self.folder / "tls.crt"
        command = [
            *"openssl req -x509 -newkey ed25519 -nodes -subj /CN=test".split(),
            *("-addext", "subjectAltName=DNS:node.truekeeper.internal"),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-out", certificate, "-keyout", self.folder / "tls.key"),
        ]
        subprocess.run(command, check=True)
        (self.folder / "ca.crt").write_bytes(certificate.read_bytes())

    def url(self, node=0):
        return self.sidecars[node].url

    def freeze(self, node):
        self._signal(node, signal.SIGSTOP)

    def thaw(self, node):
        self._signal(node, signal.SIGCONT)

    def _signal(self, node, number):
        for process in self.processes[node], self.sidecars[node].process:
            process.send_signal(number)

    def all_alive(self):
        """The lab restarts nothing, so this also says that nothing has crashed."""
        processes = [*self.processes, *(sidecar.process for sidecar in self.sidecars)]
        return all(process.poll() is None for process in processes)
