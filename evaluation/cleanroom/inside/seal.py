"""Makes sure that the reference can be run and no more. It runs as root, before the agent's first command."""

import filecmp
import hashlib
import json
import os
import struct
import sys
from pathlib import Path

WORKSPACE = Path("/workspace")
REFERENCE = WORKSPACE / "executable"
# Revision 2 with the effective flag, and no capability. It grants nothing, but the kernel then
# tells the loader to ignore LD_PRELOAD and the like, which would run untrusted code inside the reference.
NO_CAPABILITIES = struct.pack("<5I", 0x02000001, 0, 0, 0, 0)


def remove_copies() -> None:
    size = REFERENCE.stat().st_size
    for path in list(WORKSPACE.rglob("*")):
        alike = path.is_file() and path.stat().st_size == size and not path.samefile(REFERENCE)
        if alike and filecmp.cmp(path, REFERENCE, shallow=False):
            path.unlink()


def git_object_id() -> str:
    digest = hashlib.sha1(b"blob %d\0" % REFERENCE.stat().st_size)
    with REFERENCE.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def main() -> None:
    if not REFERENCE.is_file():
        sys.exit(f"There is no {REFERENCE}.")
    remove_copies()
    os.chown(REFERENCE, 0, 0)
    REFERENCE.chmod(0o111)
    if sys.argv[1] == "guard":
        try:
            os.setxattr(REFERENCE, "security.capability", NO_CAPABILITIES)
        except OSError as error:
            sys.exit(f"The original program cannot be guarded against preloading: {error}.")
    print(json.dumps({"python": sys.executable, "git_object": git_object_id()}))


if __name__ == "__main__":
    main()
