"""`cap_memory.py GROUP BYTES`: hold each account of a group to that much memory. Linux only.

A limit on a process would not do, since a learner has a kernel for every notebook.
"""

import grp
import pwd
import re
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

POLL_SECONDS = 0.2


def held_bytes(process: psutil.Process) -> int:
    """Libraries and mapped files are left out: they are shared, and the system can drop them."""
    try:
        status = Path(f"/proc/{process.pid}/status").read_bytes()
    except OSError:
        return 0
    return 1024 * sum(map(int, re.findall(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", status, re.M)))


def enforce(processes: list[psutil.Process], limit: int) -> psutil.Process | None:
    """If together they pass the limit, kill the largest. That is a kernel, and no file is lost."""
    sizes = {process: held_bytes(process) for process in processes}
    if sum(sizes.values()) <= limit:
        return None
    largest = max(sizes, key=sizes.__getitem__)
    with suppress(psutil.NoSuchProcess):
        largest.kill()
        # Its memory takes a moment to go, and must not be charged to the next largest.
        for _ in range(50):
            if not held_bytes(largest):
                break
            time.sleep(0.02)
    return largest


def by_member(group: str) -> dict[str, list[psutil.Process]]:
    entry = grp.getgrnam(group)
    members = {
        account.pw_uid: account.pw_name
        for account in pwd.getpwall()
        if account.pw_uid and (account.pw_name in entry.gr_mem or account.pw_gid == entry.gr_gid)
    }
    processes = defaultdict(list)
    for process in psutil.process_iter(["uids"]):
        if (uids := process.info["uids"]) and uids.real in members:
            processes[members[uids.real]].append(process)
    return processes


def main(group: str, limit: int) -> None:
    while True:
        for name, processes in by_member(group).items():
            if killed := enforce(processes, limit):
                print(f"{name} passed {limit:,} bytes: killed process {killed.pid}.", flush=True)
        time.sleep(POLL_SECONDS)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
