"""Runs a compiled Stan program. A call through CmdStanPy would cost as much as a small fit."""

import errno
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from stanio.json import dump_stan_json

from flatrank.backends.cmdstan.arguments import format_arguments
from flatrank.backends.engine import EngineOutput, Inits
from flatrank.backends.stan.engine import MAX_MESSAGE_LENGTH, StanEngine
from flatrank.core.errors import InputError, RunError
from flatrank.core.processes import EXTERNAL_SIGNALS
from flatrank.core.types import CrashError, DataError, FitError, Values
from flatrank.stan.coercion import coerce_to_declared_types
from flatrank.stan.data import select_program_data
from flatrank.stan.output import parse_chain, split_columns
from flatrank.stan.program import StanProgram

_ROUND_TRIP_DIGITS = 17
_MIN_FREE_BYTES = 1 << 16


class _RawOutput(NamedTuple):
    header: str
    table: np.ndarray  # of shape (chain, draw, column)
    log: str
    inverse_metrics: list[np.ndarray]


class CmdStanEngine(StanEngine):
    def __init__(
        self, program: StanProgram, executable: Path, thread_count: int, temp_directory: Path
    ) -> None:
        self.program = program
        self._name = program.files[0].name
        self._executable, self._temp_directory = executable, temp_directory
        self._thread_count = thread_count
        # CmdStan refuses a STAN_NUM_THREADS that differs from its argument num_threads.
        self._environment = {k: v for k, v in os.environ.items() if k != "STAN_NUM_THREADS"}

    def bind_data(self, data: Values) -> None:
        data_json = dump_stan_json(select_program_data(self.program, data))
        (self._temp_directory / "data.json").write_text(data_json)

    def run_method(
        self, settings: Mapping[str, Any], inits: Inits, seed: int, draw_count: int = 0
    ) -> EngineOutput:
        method, init_arguments = settings["method"], self._write_inits(inits)
        if method == "laplace":
            settings = {"jacobian": True, **settings}
        if inverse_metrics := settings.get("inverse_metrics"):
            contents = [dump_stan_json({"inv_metric": metric}) for metric in inverse_metrics]
            settings = {**settings, "metric_file": self._write_chain_files("metric", contents)}
        if method == "nuts" and not self.program.parameters:
            keys = "method", "chains", "iter_warmup", "iter_sampling", "thin"
            settings = {key: settings.get(key) for key in keys} | {"algorithm": "fixed_param"}
        options = format_arguments(settings)
        if method == "nuts":
            arguments = ["sample", *options, *init_arguments, f"num_threads={self._thread_count}"]
        elif method == "advi":
            arguments = ["variational", f"output_samples={draw_count}", *options, *init_arguments]
        elif method == "pathfinder":
            arguments = ["pathfinder", f"num_psis_draws={draw_count}", *options, *init_arguments]
        else:
            self._write_mode([*options, *init_arguments], seed)
            arguments = ["laplace", "mode=mode.csv", f"draws={draw_count}", *options]
        saves_unconstrained = settings.get("save_unconstrained")
        outputs = ["diagnostic_file=states.csv"] if saves_unconstrained else []
        header, table, log, inverse_metrics = self._run_executable(arguments, seed, outputs)
        # The first row of ADVI's output is the mean of the approximation.
        columns = split_columns(header, table[:, 1:] if method == "advi" else table)
        unconstrained = self._read_unconstrained_draws(len(table)) if saves_unconstrained else None
        return EngineOutput(columns, log, inverse_metrics, unconstrained)

    def compute_log_densities(self, points: np.ndarray) -> np.ndarray:
        (self._temp_directory / "points.json").write_text(dump_stan_json({"params_r": points}))
        try:
            table = self._run_executable(
                ["log_prob", "unconstrained_params=points.json"], seed=1
            ).table
        except FitError as error:
            if "Error during log_prob calculation" not in str(error):
                raise
            # One rejected point ends the process, so bisection finds it.
            if len(points) == 1:
                return np.array([-np.inf])
            return np.concatenate([*map(self.compute_log_densities, np.array_split(points, 2))])
        return np.fmax(table[0, :, 0], -np.inf)  # replaces NaN

    def compute_gradient(self, parameters: Mapping[str, Any]) -> np.ndarray:
        (self._temp_directory / "point.json").write_text(self._format_parameters(parameters))
        table = self._run_executable(["log_prob", "constrained_params=point.json"], seed=1).table
        return table[0, 0, 1:]

    def _format_parameters(self, values: Mapping[str, Any]) -> str:
        declarations = self.program.parameters
        coerced = coerce_to_declared_types(values, declarations)
        return dump_stan_json({name: coerced[name] for name in declarations if name in coerced})

    def _write_inits(self, inits: Inits) -> list[str]:
        """Write the files of `inits`, and return CmdStan's argument for them."""
        if inits is None:
            return []
        if isinstance(inits, int | float):
            return [f"init={inits}"]
        return ["init=" + self._write_chain_files("init", [*map(self._format_parameters, inits)])]

    def _write_chain_files(self, stem: str, contents: Sequence[str]) -> str:
        """Write a JSON file for each chain, and return the name that CmdStan takes for them all."""
        # Given init2.json and 2 chains, CmdStan reads init2_1.json and init2_2.json.
        stem = f"{stem}{len(contents)}"
        for number, content in enumerate(contents, 1):
            suffix = f"_{number}" if len(contents) > 1 else ""
            (self._temp_directory / f"{stem}{suffix}.json").write_text(content)
        return f"{stem}.json"

    def _write_mode(self, arguments: list[str], seed: int) -> None:
        header, table, *_ = self._run_executable(["optimize", *arguments], seed)
        row = ",".join(map(repr, table[0, 0].tolist()))
        (self._temp_directory / "mode.csv").write_text(f"# method = optimize\n{header}\n{row}\n")

    def _read_unconstrained_draws(self, chain_count: int) -> np.ndarray:
        """A diagnostic file has the sampler's statistics, then positions, momenta and gradients."""
        suffixes = [f"_{i + 1}" for i in range(chain_count)] if chain_count > 1 else [""]
        files = [self._temp_directory / f"states{suffix}.csv" for suffix in suffixes]
        headers, tables = zip(*(parse_chain(file.read_bytes()) for file in files), strict=True)
        states = np.stack(tables)[..., headers[0].count("__,") :]
        return states[..., : states.shape[2] // 3]

    def _run_executable(
        self, arguments: Sequence[str], seed: int, output_arguments: Sequence[str] = ()
    ) -> _RawOutput:
        inputs = ["data", "file=data.json", "random", f"seed={seed}"]
        output = ["output", "file=out.csv", "refresh=0", f"sig_figs={_ROUND_TRIP_DIGITS}"]
        process = subprocess.run(
            [self._executable, *arguments, *inputs, *output, *output_arguments],
            cwd=self._temp_directory,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        log = process.stdout.decode(errors="replace")
        files = sorted(self._temp_directory.glob("out*.csv"), key=lambda f: (len(f.name), f.name))
        try:
            # CmdStan does not report a failed write.
            if shutil.disk_usage(self._temp_directory).free < _MIN_FREE_BYTES:
                location = str(self._temp_directory.parent)
                raise OSError(errno.ENOSPC, "No space left on device", location)
            # An improper posterior ends sampling with exit status 0.
            if process.returncode or not files or "Posterior is improper" in log:
                raise self._create_error(process.returncode, log)
            contents = [file.read_bytes() for file in files]
        finally:
            for file in files:
                file.unlink()
        headers, tables = zip(*map(parse_chain, contents), strict=True)
        if len({table.shape for table in tables}) > 1:
            raise FitError("A chain ended early.")
        metrics = [metric for metric in map(_parse_inverse_metric, contents) if metric is not None]
        return _RawOutput(headers[0], np.stack(tables), log, metrics)

    def _create_error(self, exit_status: int, log: str) -> Exception:
        if exit_status < 0:
            signal_name = signal.Signals(-exit_status).name
            if -exit_status in EXTERNAL_SIGNALS:
                return RunError(f"CmdStan was stopped from outside, by {signal_name}.")
            return CrashError(f"{self._name} crashed with {signal_name}.")
        # CmdStan echoes its settings up to num_threads, and then prints its errors.
        lines = [line.strip() for line in re.split(r"num_threads = .*\n", log)[-1].splitlines()]
        message = " ".join(dict.fromkeys(filter(None, lines)))[:MAX_MESSAGE_LENGTH]
        if "processing stage=data initialization" in message:
            return InputError(f"The data do not fit {self._name}. {message}")
        if message.startswith("Exception"):
            return DataError(f"{self._name} rejects the data. {message}")
        return FitError(message or f"{self._name} exited with status {exit_status}.")


def _parse_inverse_metric(content: bytes) -> np.ndarray | None:
    """Read the adapted inverse metric from the comments of a CSV file, if it has one."""
    match = re.search(rb"(Diagonal e|E)lements of inverse mass matrix:\n((?:# .*\n)+)", content)
    if not match:
        return None
    rows = np.array([line[2:].split(b",") for line in match[2].splitlines()], dtype=float)
    return rows if match[1] == b"E" else rows[0]
