"""Runs a Stan program in this process, with stanli."""

import json
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import stanli
from stanio.json import dump_stan_json

from flatrank.backends.engine import EngineOutput, Inits
from flatrank.backends.stan.engine import EVALUATION_SETTINGS, MAX_MESSAGE_LENGTH, StanEngine
from flatrank.core.types import DataError, EngineLimitError, FitError, Values, Variables
from flatrank.stan.coercion import coerce_to_declared_types
from flatrank.stan.data import select_program_data
from flatrank.stan.program import StanProgram

# The keyword of stanli.Model.sample for each setting that stanli supports.
SAMPLE_KEYWORDS = {
    "chains": "chains",
    "iter_warmup": "warmup",
    "iter_sampling": "samples",
    "thin": "thin",
    "adapt_engaged": "adapt_engaged",
    "adapt_delta": "delta",
    "max_treedepth": "max_depth",
    "metric": "metric",
    "step_size": "step_size",
}
# stanli finds these mistakes of a program while it builds it. CmdStan finds them when it runs it.
_PROGRAM_ERROR = re.compile(r"out of (bounds|range)|must match in size|size mismatch", re.I)


class StanliEngine(StanEngine):
    def __init__(self, program: StanProgram, mir: str, thread_count: int) -> None:
        self.program = program
        self._name, self._mir, self._thread_count = program.files[0].name, mir, thread_count
        self._data_json: str | None = None
        self._model: stanli.Model

    def bind_data(self, data: Values) -> None:
        data_json = dump_stan_json(select_program_data(self.program, data))
        if data_json == self._data_json:
            return
        self._data_json = None
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                self._model = stanli.Model(mir=self._mir, data=data_json)
        except RuntimeError as error:
            raise self._classify_build_error(str(error)[:MAX_MESSAGE_LENGTH]) from error
        for warning in caught:
            # stanli only warns, and then omits transformed parameters and generated quantities.
            if match := re.search(
                r"failed at every probe point \((.*)\), so", str(warning.message)
            ):
                raise EngineLimitError(f"stanli cannot run {self._name}: {match[1]}")
        self._data_json = data_json

    def run_method(
        self, settings: Mapping[str, Any], inits: Inits, seed: int, draw_count: int = 0
    ) -> EngineOutput:
        keywords = {"chains": 1} | {
            keyword: settings[key] for key, keyword in SAMPLE_KEYWORDS.items() if key in settings
        }
        if isinstance(inits, int | float):
            keywords["init_radius"] = inits
        elif inits is not None and self._model.n_unconstrained:
            keywords["inits"] = [self._unconstrain_values(v, seed + i) for i, v in enumerate(inits)]
        if inverse_metrics := settings.get("inverse_metrics"):
            keywords["inv_metric"] = list(inverse_metrics)
        try:
            fit = self._model.sample(
                seed=seed, refresh=0, parallel_chains=self._thread_count, **keywords
            )
        except RuntimeError as error:
            message = re.sub(r".* first: chain \d+: ", "", str(error))[:MAX_MESSAGE_LENGTH]
            if "unsupported" in message:
                raise EngineLimitError(f"stanli cannot run {self._name}: {message}") from error
            raise FitError(message.replace("initialization", "Initialization", 1)) from error
        if self.program.parameters and fit.names and np.isnan(fit.draws()[..., 0]).any():
            raise EngineLimitError(
                f"The generated quantities of {self._name} raised an error, after which stanli "
                "keeps no value of the draw."
            )
        columns = dict(
            zip(stanli.SAMPLER_COLUMNS, fit.sampler_stats.transpose(2, 0, 1), strict=True)
        )
        columns |= {name: fit.draws(name) for name in fit.variables}
        metrics = [metric for metric in fit.inv_metric if metric is not None]
        if settings.get("save_unconstrained"):
            return EngineOutput(columns, "", metrics, self._unconstrain_draws(columns))
        return EngineOutput(columns, "", metrics)

    def compute_log_densities(self, points: np.ndarray) -> np.ndarray:
        log_densities = np.full(len(points), -np.inf)
        for index, point in enumerate(points):
            with suppress(RuntimeError):
                log_densities[index] = self._model.log_prob_grad(point)[0]
        return np.fmax(log_densities, -np.inf)  # replaces NaN

    def compute_gradient(self, parameters: Mapping[str, Any]) -> np.ndarray:
        try:
            return self._model.log_prob_grad(self._unconstrain_values(parameters, 0))[1]
        except RuntimeError as error:
            raise FitError(str(error)) from error

    def _unconstrain_draws(self, columns: Variables) -> np.ndarray:
        shape, names = columns["lp__"].shape, self.program.parameters
        empty = np.zeros((*shape, 0))  # a variable of size 0 has no column
        values = [
            [d for chain in columns.get(name, empty).tolist() for d in chain] for name in names
        ]
        try:
            points = [
                self._model.unconstrain(json.dumps(dict(zip(names, draw, strict=True))))
                for draw in zip(*values, strict=True)
            ]
        except ValueError as error:
            raise FitError(f"A draw is on the boundary of its constraint: {error}") from error
        return np.reshape(points, (*shape, self._model.n_unconstrained))

    def _unconstrain_values(self, values: Mapping[str, Any], seed: int) -> np.ndarray:
        """Like CmdStan, ignore other names and initialise missing parameters at random."""
        declarations = self.program.parameters
        if not declarations.keys() <= values.keys():
            random_start = self.run_method(EVALUATION_SETTINGS, None, seed).columns
            values = {**self.extract_parameters(random_start, (0, 0)), **values}
        parameters = coerce_to_declared_types({k: values[k] for k in declarations}, declarations)
        try:
            return self._model.unconstrain(dump_stan_json(parameters))
        except ValueError as error:
            raise FitError(str(error).removeprefix("stanli init: ")) from error

    def _classify_build_error(self, message: str) -> FitError:
        cause = re.sub(r"stanli [\w ]+: ", "", message)
        if _PROGRAM_ERROR.search(message):
            return FitError(f"{self._name}: {cause}")
        if message.startswith("stanli") and not message.startswith("stanli MIR check"):
            return EngineLimitError(f"stanli cannot build {self._name}: {cause}")
        return DataError(f"{self._name} rejects the data. {cause}")
