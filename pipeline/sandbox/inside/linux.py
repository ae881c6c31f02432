"""The system calls that Python 3.7 has no functions for."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import platform
import signal
import socket
import struct
import time

NEW_MOUNT, NEW_UTS, NEW_IPC = 0x00020000, 0x04000000, 0x08000000
NEW_USER, NEW_PID, NEW_NET = 0x10000000, 0x20000000, 0x40000000
NOSUID, NODEV, NOEXEC, BIND, RECURSIVE, PRIVATE = 2, 4, 8, 1 << 12, 1 << 14, 1 << 18

_libc = ctypes.CDLL(None, use_errno=True)

# By machine: its audit number, the number of socket(), and the calls that reach past namespaces or are
# the usual ways into the kernel: keyrings, bpf, perf_event_open, userfaultfd and io_uring_setup.
_SYSTEM_CALLS = {
    "x86_64": (0xC000003E, 41, (248, 249, 250, 321, 298, 323, 425)),
    "aarch64": (0xC00000B7, 198, (217, 218, 219, 280, 241, 282, 425)),
}
_AF_VSOCK = 40  # reaches a virtual machine's host whatever the network namespace


def _check(result: int, what: str) -> None:
    if result != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{what}: {os.strerror(number)}")


def _prctl(option: int, *arguments: int) -> int:
    return int(_libc.prctl(option, *(ctypes.c_ulong(argument) for argument in (*arguments, 0, 0, 0, 0)[:4])))


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags), "unshare")


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    names = (os.fsencode(source), os.fsencode(target), kind.encode() or None)
    _check(_libc.mount(*names, ctypes.c_ulong(flags), options.encode() or None), f"mount {target}")


def bind(descriptor: int, target: str) -> None:
    """Shows an already opened file or folder at ``target``."""
    source = f"/proc/self/fd/{descriptor}"
    os.makedirs(target if os.path.isdir(source) else os.path.dirname(target), exist_ok=True)
    if not os.path.exists(target):
        os.close(os.open(target, os.O_CREAT))
    mount(source, target, flags=BIND | RECURSIVE)


def gather_into_huge_pages() -> None:
    """A fork copies, and an exit frees, an entry for each page of the heap. This leaves few, on Linux 6.1 and later."""
    with open("/proc/self/maps") as maps:
        regions = [line.split() for line in maps]
    for addresses, rights, *_, name in regions:
        if rights == "rw-p" and name in ("0", "[heap]"):  # an anonymous region ends with its inode
            start, end = (int(bound, 16) for bound in addresses.split("-"))
            _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), 25)  # MADV_COLLAPSE


def die_with_parent() -> None:
    _check(_prctl(1, signal.SIGKILL), "PR_SET_PDEATHSIG")


def adopt_orphans() -> None:
    """Makes this process the parent of every descendant that loses its own, so that `end_descendants` finds it."""
    _check(_prctl(36, 1), "PR_SET_CHILD_SUBREAPER")


def has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def end_descendants() -> None:
    """Kills every process below this one, and returns when none is left."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for process in filter(str.isdigit, os.listdir("/proc")):
                with contextlib.suppress(OSError), open(f"/proc/{process}/stat", "rb") as stat:
                    if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(process), signal.SIGKILL)
            time.sleep(0.002)


def start_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, 0x8914, struct.pack("16sh22x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running


def drop_capabilities() -> None:
    capability = 0
    while _prctl(24, capability) == 0:  # PR_CAPBSET_DROP, until the kernel knows no more
        capability += 1
    _check(_libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)), "capset")
    _check(_prctl(38, 1), "PR_SET_NO_NEW_PRIVS")


def forbid_system_calls() -> None:
    """Installs a seccomp filter."""
    audit, socket_call, forbidden = _SYSTEM_CALLS[platform.machine()]
    load, equal, at_least, give = 0x20, 0x15, 0x35, 0x06
    refuse, allow = (give, 0, 0, 0x50000 | errno.EPERM), (give, 0, 0, 0x7FFF0000)
    steps = [(load, 0, 0, 4), (equal, 1, 0, audit), refuse]  # another ABI numbers its calls differently
    steps += [(load, 0, 0, 0), (at_least, 0, 1, 0x40000000), refuse]  # and so does x32
    for call in forbidden:
        steps += [(equal, 0, 1, call), refuse]
    steps += [(equal, 0, 3, socket_call), (load, 0, 0, 16), (equal, 0, 1, _AF_VSOCK), refuse, allow]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    _check(_prctl(22, 2, ctypes.addressof(program)), "PR_SET_SECCOMP")
