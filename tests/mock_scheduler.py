"""Mock commands of Slurm and PBS. They record submissions, and report the states that are set."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

_RECORD_SUBMISSION = """
id=$$${EPOCHREALTIME: -6}
printf '%s\\0' "$PWD" "$@" > "$STATE/submission-$id"
echo $id >> "$STATE/submissions"
echo $id
"""
COMMANDS = {
    "sbatch": _RECORD_SUBMISSION,
    "qsub": _RECORD_SUBMISSION,
    "sacct": '[[ -e $STATE/no-accounting ]] && exit 1; [[ $* != *State* ]] || cat "$STATE/states"',
    "squeue": 'cat "$STATE/states"',
    "scancel": 'echo "$@" >> "$STATE/cancellations"',
    "qdel": 'echo "$@" >> "$STATE/cancellations"',
    "scontrol": "echo 'MinJobAge = 300 sec'; echo 'MaxArraySize = 1001'",
    "sinfo": "echo 'main*'",
    "qstat": """
state=$(grep "^${!#}|" "$STATE/states") || state="job_state = Q"
printf '%b\\n' "${state#*|}"
""",
}


@dataclass(frozen=True)
class MockJob:
    job_id: str
    arguments: list[str]  # of the submit command
    working_directory: Path
    task_index: int | None  # within its array

    @property
    def command(self):
        wrapped = [each[7:] for each in self.arguments if each.startswith("--wrap=")]
        return wrapped[0] if wrapped else f"sh '{self.arguments[-1]}'"

    def execute_command(self):
        environment = os.environ | {"SLURM_ARRAY_TASK_ID": str(self.task_index)}
        options = {"cwd": self.working_directory, "env": environment, "capture_output": True}
        subprocess.run(self.command, shell=True, check=True, **options)


class MockScheduler:
    def __init__(self, directory):
        self.directory, self._states, self._submission_count = directory, {}, 0
        directory.mkdir()
        for name, code in COMMANDS.items():
            (directory / name).write_text(f"#!/usr/bin/env bash\nSTATE='{directory}'\n{code}\n")
            (directory / name).chmod(0o755)
        for name in "submissions", "states", "cancellations":
            (directory / name).touch()

    def get_environment(self):
        return os.environ | {"PATH": f"{self.directory}{os.pathsep}{os.environ['PATH']}"}

    def read_new_jobs(self):
        """Return the jobs that were submitted since the last call, with one for each array task."""
        job_ids = (self.directory / "submissions").read_text().split()[self._submission_count :]
        self._submission_count += len(job_ids)
        jobs = []
        for job_id in job_ids:
            text = (self.directory / f"submission-{job_id}").read_text()
            directory, *arguments = text.split("\0")[:-1]
            tasks = [None]
            for task_range in (each[8:] for each in arguments if each.startswith("--array=")):
                first, last = map(int, task_range.split("-"))
                tasks = range(first, last + 1)
            for task in tasks:
                task_id = f"{job_id}_{task}" if task else job_id
                jobs.append(MockJob(task_id, arguments, Path(directory), task))
        return jobs

    def set_states(self, states):
        """Set the states of job ids, as the scheduler's status command prints them."""
        self._states |= states
        temp_path = self.directory / "states.new"
        temp_path.write_text("".join(f"{key}|{state}\n" for key, state in self._states.items()))
        temp_path.replace(self.directory / "states")

    def list_cancelled_ids(self):
        return (self.directory / "cancellations").read_text().split()
