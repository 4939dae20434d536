"""Builds and runs the programs in this folder, and zkCli.sh.

They need Debian's zookeeper, libzookeeper-mt-dev and libcurator-recipes-java, with a JDK and a C
compiler.
"""

import functools
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from clusters import eventually

SOURCES = Path(__file__).parent
CURATOR_JARS = ["guava", "curator-client", "curator-framework", "curator-recipes"]
# Debian's own class path for zkCli.sh lacks these.
TLS_JARS = ["netty-codec", "netty-resolver", "netty-transport-native-unix-common"]
# These programs are short, so the JVM's start is most of their cost.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
ZK_CLI = "/usr/share/zookeeper/bin/zkCli.sh"

_built = tempfile.TemporaryDirectory(prefix="truekeeper-clients-")


def _jars(*extra: str) -> str:
    paths = (Path(f"/usr/share/java/{jar}.jar") for jar in ("zookeeper", "slf4j-nop", *extra))
    return ":".join(str(path.resolve(strict=True)) for path in paths)


@functools.cache
def _classpath() -> str:
    classpath = f"{_built.name}:{_jars(*CURATOR_JARS)}"
    options = [*(f"-J{flag}" for flag in QUICK_JVM), "-cp", classpath, "-d", _built.name]
    subprocess.run(["javac", *options, *SOURCES.glob("*.java")], check=True)
    return classpath


def java(name: str) -> list[str]:
    """The command that runs NAME.java."""
    return ["java", *QUICK_JVM, "-cp", _classpath(), name]


def c(name: str) -> list[str]:
    """The command that runs NAME.c."""
    program = f"{_built.name}/{name}"
    options = ["-Wall", "-Wextra", "-Werror", "-DTHREADED", "-o", program]
    subprocess.run(["cc", *options, SOURCES / f"{name}.c", "-lzookeeper_mt"], check=True)
    return [program]


def zk_cli(hosts: str, commands: Sequence[str], properties: Sequence[str] = ()) -> str:
    """Types `commands` into zkCli.sh and returns what it prints."""
    settings = [f"-D{setting}" for setting in properties]
    flags = " ".join([*QUICK_JVM, "-cp", _jars(*TLS_JARS), *settings])
    finished = subprocess.run(
        ["env", f"CLIENT_JVMFLAGS={flags}", ZK_CLI, "-server", hosts],
        input="".join(f"{command}\n" for command in [*commands, "quit"]),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=60,
    )
    return finished.stdout


class Program:
    """A client that reports on its standard output, and waits for a line between its steps."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._output = folder / "program.out"
        with self._output.open("w") as output:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()
        print(self._output.read_text())

    def said(self, word: str, times: int = 1) -> list[str]:
        """Waits for that many lines that start with `word`, and returns the rest of each."""

        def enough() -> list[str] | None:
            ended = self._process.poll() is not None
            lines = (line.partition(" ") for line in self._output.read_text().split("\n")[:-1])
            found = [rest for first, _, rest in lines if first == word]
            assert len(found) >= times or not ended, f"it ended after {word} {found}"
            return found if len(found) >= times else None

        return eventually(enough, f"{times} lines that start with {word}")

    def proceed(self) -> None:
        assert self._process.stdin
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()

    def finish(self) -> None:
        self.proceed()
        assert self._process.wait(timeout=60) == 0

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)
