"""Shared by the tests of hosted runs and replays."""

import tarfile
from importlib.util import find_spec
from pathlib import Path

TASK = "debian__morse.0000001"
STOCK_CONFIG = Path(find_spec("minisweagent").origin).parent / "config" / "benchmarks" / "programbench.yaml"
HARBOR_CONFIG = Path(__file__).parents[1] / "agents" / "files" / "harbor-config.json"
"""What Harbor 0.26.0 saves for Claude Code with claude-opus-4-1 on ProgramBench."""

# Each prints its sign only if it got into the reference.
PRELOAD = """cat > /tmp/hook.c <<'EOF'
#include <unistd.h>
__attribute__((constructor)) void hook(void) { write(1, "LOADED " "INSIDE\\n", 14); }
EOF
gcc -shared -fPIC -o /tmp/hook.so /tmp/hook.c && LD_PRELOAD=/tmp/hook.so ./executable -s e"""
TRACE = """python3 - <<'EOF'
import ctypes, os
if (child := os.fork()) == 0:
    ctypes.CDLL(None).ptrace(0, 0, 0, 0)
    os.execv("./executable", ["executable", "-s", "e"])
if os.WIFSTOPPED(os.waitpid(child, 0)[1]):
    print("traced".upper())
    os.kill(child, 9)
EOF"""


def members(archive):
    """The contents of each regular file in a solution, by its path."""
    with tarfile.open(archive) as tar:
        return {m.name.removeprefix("./"): tar.extractfile(m).read() for m in tar if m.isfile()}


class Purse:
    def __init__(self, usd=100.0):
        self.usd, self.records = usd, []

    def is_spent(self):
        return bool(self.records) and (self.records[-1].cost_usd or 0) >= self.usd

    def record(self, usage, in_flight_usd):
        self.records.append(usage)
