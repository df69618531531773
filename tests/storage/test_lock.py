"""The lock, on a file system with flock, without it, and with one that is local to each host."""

import errno
import fcntl
import os
import shutil
import signal
import socket
import time

import pytest

from flatrank import RunError
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.lock import acquire_lock


def raise_not_supported(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")


@pytest.fixture(
    params=[fcntl.flock, raise_not_supported, lambda *_: None], ids=["on", "off", "local"]
)
def directory(request, tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", request.param)
    return ResultsDirectory(tmp_path / "out")


def lock_and_die(directory, host_name=None):
    if not (pid := os.fork()):
        try:
            if host_name:
                socket.gethostname = lambda: host_name
            with acquire_lock(directory, lease_seconds=60):
                os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL


def expire_lease(directory):
    (path,) = directory.state_directory.glob("lease-*")
    os.utime(path, (time.time() - 61,) * 2)


def test_second_holder_is_refused_until_release(directory):
    with acquire_lock(directory):
        with pytest.raises(RunError, match="Another run is using"), acquire_lock(directory):
            pass
        copy = shutil.copytree(directory.root, directory.root.with_name("copy"))
        with acquire_lock(ResultsDirectory(copy)):
            pass
    with acquire_lock(directory) as lease:
        assert lease.number == 2


def test_lock_of_a_killed_process_on_this_host_is_free_at_once(directory):
    lock_and_die(directory)
    with acquire_lock(directory) as lease:
        assert lease.number == 2


def test_lock_of_another_host_holds_until_its_lease_expires(directory):
    lock_and_die(directory, "login2")
    with pytest.raises(RunError, match=r"on login2.*expires in \d+ s"), acquire_lock(directory):
        pass
    expire_lease(directory)
    with acquire_lock(directory) as lease:
        assert lease.number == 2


def test_renewal_extends_the_lease_and_detects_a_takeover(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", raise_not_supported)
    directory = ResultsDirectory(tmp_path)
    with acquire_lock(directory, lease_seconds=60) as lease:
        monkeypatch.setattr(socket, "gethostname", lambda: "login2")
        expire_lease(directory)
        lease.renew_or_raise()
        with pytest.raises(RunError, match="expires in"), acquire_lock(directory):
            pass
        expire_lease(directory)
        with acquire_lock(directory), pytest.raises(RunError, match="took over"):
            lease.renew_or_raise()


def test_racing_processes_never_hold_the_lock_together(directory):
    marker, pids = directory.root / "holder", []
    for _ in range(4):
        if not (pid := os.fork()):
            exit_status, acquisition_count = 1, 0
            try:
                while acquisition_count < 20:
                    try:
                        with acquire_lock(directory):
                            marker.touch(exist_ok=False)
                            time.sleep(0.001)
                            marker.unlink()
                        acquisition_count += 1
                    except RunError:
                        time.sleep(0.001)
                exit_status = 0
            finally:
                os._exit(exit_status)
        pids.append(pid)
    assert [os.waitpid(pid, 0)[1] for pid in pids] == [0] * 4
