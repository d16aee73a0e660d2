"""Becomes `agent`, and then the given program.

The filter is added while this is still root: an agent's process could otherwise rewrite our memory first.
"""

import ctypes
import json
import os
import pwd
import signal
import struct
import sys

PTRACE_CALLS = {  # by audit architecture
    0xC000003E: (101, 0x40000209),  # x86-64, and its x32 numbering
    0x40000003: (26,),  # i386
    0xC00000B7: (117,),  # arm64
    0x40000028: (26,),  # arm
}
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
NUMBER_OFFSET, ARCHITECTURE_OFFSET = 0, 4
ALLOW, FAIL_WITH_EPERM = 0x7FFF0000, 0x00050001
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2


def forbid_ptrace() -> None:
    """Install a seccomp filter that refuses ptrace.

    A tracer can steer a program that it may not read, and have it write out its own code.
    """
    program = []
    for architecture, numbers in PTRACE_CALLS.items():
        block = [(LOAD, 0, 0, NUMBER_OFFSET)]
        for number in numbers:
            block += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL_WITH_EPERM)]
        block.append((RETURN, 0, 0, ALLOW))
        program += [(LOAD, 0, 0, ARCHITECTURE_OFFSET), (JUMP_IF_EQUAL, 0, len(block), architecture), *block]
    program.append((RETURN, 0, 0, FAIL_WITH_EPERM))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    if ctypes.CDLL(None).prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), header, 0, 0):
        sys.exit("The kernel refused the filter that keeps tracers from the original program.")


def main() -> None:
    request = json.loads(sys.argv[1])
    os.dup2(1, 2)
    if request["guard"]:
        forbid_ptrace()
    agent = pwd.getpwnam("agent")
    os.initgroups(agent.pw_name, agent.pw_gid)
    os.setgid(agent.pw_gid)
    os.setuid(agent.pw_uid)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that would be inherited
        signal.signal(number, signal.SIG_DFL)
    os.write(1, request["mark"].encode())
    try:
        os.chdir("/workspace")
        os.execvpe(sys.argv[2], sys.argv[2:], {**request["environment"], "HOME": agent.pw_dir})
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
