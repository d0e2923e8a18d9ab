"""Runs the tests of other people's clients where they can reach no network and no real settings.

SIGNOFF_TEST_CLIENTS=FOLDER python -m tests.outside.namespace [PYTEST ARGUMENTS]
"""

import os
import shutil
import sys
from pathlib import Path

CLIENTS = "SIGNOFF_TEST_CLIENTS"
ROOT = Path(__file__).parents[2]
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl"]
SYSTEM += ["/etc/hosts", "/etc/passwd", "/etc/group", "/etc/ld.so.cache"]


def command(clients, arguments):
    """Only the system, Python, Node, the checkout and the clients are there, and read-only."""
    node = shutil.which("node")
    programs = [Path(node).resolve().parent] if node else []
    python = [sys.prefix, sys.base_prefix, *filter(None, sys.path)]
    visible = [*SYSTEM, *python, *(folder.parent for folder in programs), ROOT, clients]
    environment = {
        "PATH": os.pathsep.join(map(str, [*programs, "/usr/bin", "/bin"])),
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        CLIENTS: str(clients),
    }
    words = ["bwrap", "--unshare-net", "--unshare-pid", "--unshare-user", "--uid", "1000"]
    words += ["--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in map(str, visible):
        words += ["--ro-bind-try", path, path]
    words += ["--chdir", str(ROOT), "--clearenv"]
    for name, value in environment.items():
        words += ["--setenv", name, value]
    return [*words, sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments]


if __name__ == "__main__":
    if not os.environ.get(CLIENTS) or not shutil.which("bwrap"):
        sys.exit(f"Install bubblewrap, and set {CLIENTS} to the clients' folder. Or: make outside")
    words = command(Path(os.environ[CLIENTS]).resolve(), sys.argv[1:] or ["tests/outside"])
    os.execvp(words[0], words)
