import os
import subprocess
import sys

import psutil
import pytest
from support import ROOT

from flatrank.pipeline.fork_server import start_fork_server
from flatrank.pipeline.job_client import SERVER_VARIABLE


def run_client(job_name, environment):
    """Run a job whose invocation does not exist. `-X importtime` lists the client's imports."""
    command = [
        sys.executable,
        "-X",
        "importtime",
        ROOT / "scripts/run_job.py",
        job_name,
        "x",
        "log",
    ]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_servers_run_jobs_with_one_thread_and_exit_with_their_context():
    with start_fork_server(os.environ | {"OMP_NUM_THREADS": "4"}) as environment:
        for job_name in "plan", "report":
            process = run_client(job_name, environment)
            assert process.returncode == 1 and "has been superseded" in process.stderr
            assert "flatrank.pipeline.jobs" not in process.stderr
        children = psutil.Process().children(recursive=True)
        servers = [
            child for child in children if "flatrank.pipeline.fork_server" in child.cmdline()
        ]
        assert [server.num_threads() for server in servers] == [1, 1]
    assert not any(server.is_running() for server in servers)


@pytest.mark.parametrize("environment", [{}, {SERVER_VARIABLE: "/no/such/directory"}])
def test_client_runs_the_job_itself_without_a_server(environment):
    process = run_client("plan", environment)
    assert process.returncode == 1 and "has been superseded" in process.stderr
    assert "flatrank.pipeline.jobs" in process.stderr
