"""The command of every job. It passes the job to the fork server if there is one."""

import marshal
import os
import socket
import sys

SERVER_VARIABLE = "FLATRANK_FORK_SERVER"  # the directory of the server's sockets


def main() -> None:
    """Run the job given by the arguments NAME INVOCATION LOG [ARGUMENT...]."""
    exit_status = _run_on_server(sys.argv[1:])
    if exit_status is None:
        from flatrank.pipeline.jobs import run_job

        exit_status = run_job(*sys.argv[1:])
    sys.exit(exit_status)


def _run_on_server(arguments: list[str]) -> int | None:
    """Return the job's exit status, or None if it must run in this process."""
    socket_directory, job_name = os.environ.pop(SERVER_VARIABLE, None), arguments[0]
    # The server has loaded its libraries with one thread each.
    is_threaded = job_name == "simulate" and os.environ.get("OMP_NUM_THREADS", "1") != "1"
    if not socket_directory or is_threaded:
        return None
    socket_name = "analysis" if job_name in ("review", "report") else "simulation"
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(f"{socket_directory}/{socket_name}")
        except OSError:
            return None
        socket.send_fds(connection, [b"\0"], [1, 2])
        connection.sendall(marshal.dumps((arguments, os.getcwd(), dict(os.environ))))  # noqa: PTH109
        try:
            return (connection.recv(1) or b"\1")[0]
        except (KeyboardInterrupt, ConnectionError):
            return 130
