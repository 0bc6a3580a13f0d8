"""Limits of containers, read from files laid out as Linux's documentation has them."""

import pytest

from executor import settings
from pir.system import cgroups, linux

V2 = "30 1 0:26 {} /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
V1 = (
    "31 1 0:27 {0} /my\\040groups/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "32 1 0:28 {0} /my\\040groups/memory rw - cgroup cgroup rw,memory\n"
)

CASES = {
    "none": ("0::/a", V2.format("/"), {"/sys/fs/cgroup/a/cpu.max": "max 100000"}, None, None),
    "no /proc": ("", "", {"/sys/fs/cgroup/memory.max": "700"}, 700, None),
    "tightest above": (
        "0::/a/b:c",
        V2.format("/"),
        {
            "/sys/fs/cgroup/a/memory.max": "500",
            "/sys/fs/cgroup/a/b:c/memory.max": "900",
            "/sys/fs/cgroup/a/cpu.max": "400000 100000",
            "/sys/fs/cgroup/a/b:c/cpu.max": "75000 50000",
            "/sys/fs/cgroup/sibling/memory.max": "1",
        },
        500,
        1.5,
    ),
    "outside its namespace": (
        "0::/../b",
        V2.format("/"),
        {"/sys/fs/cgroup/memory.max": "max"},
        None,
        None,
    ),
    "version 1, with a subtree mounted": (
        "4:memory:/docker/1/job\n3:cpu,cpuacct:/docker/1\n0::/",
        V1.format("/docker/1"),
        {
            "/my groups/memory/memory.limit_in_bytes": "9223372036854771712",
            "/my groups/memory/job/memory.limit_in_bytes": "300",
            "/my groups/cpu,cpuacct/cpu.cfs_quota_us": "50000",
            "/my groups/cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
        300,
        0.5,
    ),
    "version 1, no quota": (
        "3:cpu,cpuacct:/",
        V1.format("/"),
        {
            "/my groups/cpu,cpuacct/cpu.cfs_quota_us": "-1",
            "/my groups/cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
        None,
        None,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_limits(name, monkeypatch):
    own, mounts, files, *wanted = CASES[name]
    files = files | {"/proc/self/cgroup": own, "/proc/self/mountinfo": mounts}
    monkeypatch.setattr(cgroups, "_read", lambda path: files.get(str(path), ""))
    assert [cgroups.memory_limit(), cgroups.cpu_quota()] == wanted


@pytest.mark.parametrize(("quota", "threads"), [(None, 16), (0.5, 1), (2.5, 3), (64, 16)])
def test_a_quota_limits_the_threads(quota, threads, monkeypatch):
    monkeypatch.delenv("PIR_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(16))
    monkeypatch.setattr(linux, "_cpu_quota", lambda: quota)
    assert settings.thread_count() == threads
