"""The configuration of a study. Field names are the keys of a study file.

These are plain dataclasses, so that workers need not import pydantic. The docstring below each
field is its description in the JSON schema.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal

from annotated_types import Ge, Gt, Interval

MAX_QUANTITIES = 20_000
MAX_SIMULATIONS = 10_000_000
INCLUDE_PATHS_KEY = "compile.stanc_options.include-paths"
USER_HEADER_KEY = "compile.cpp_options.USER_HEADER"

PositiveInt = Annotated[int, Ge(1)]
PositiveFloat = Annotated[float, Gt(0)]
NonNegativeInt = Annotated[int, Ge(0)]


class ConfigSection:
    """A mapping in a study file, in which an unknown key is an error."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid"}


@dataclass(frozen=True)
class ProtocolConfig(ConfigSection):
    """How draws are thinned, checked for convergence and selected."""

    name: Literal["default", "quick", "files2019"] = "default"
    """The preset that gives the defaults of the other keys."""
    draws: Annotated[int, Interval(ge=1, le=32_767)] = 127
    """Number of thinned draws that the true value is ranked among."""
    min_ess: PositiveFloat = 381
    """Minimum effective sample size (ESS) of a usable fit. Default: 3 times `draws`."""
    max_rhat: Annotated[float, Gt(1)] = 1.05
    """Maximum R-hat of a usable fit."""
    max_extensions: Annotated[int, Interval(ge=0, le=12)] = 4
    """Maximum number of times that a fit which has not converged doubles its length."""
    extension: Literal["adaptive", "restart"] = "adaptive"
    """`adaptive`: start at the length that the pilot needed, and continue chains where the backend
    can. `restart`: start every fit at `iter_sampling`, and run a longer one from the beginning."""
    timeout: PositiveFloat = 3600
    """Time limit of one simulation, in seconds."""
    independent: bool = False
    """Whether the draws are independent, so that ESS and R-hat are not computed."""
    ess_method: Literal["rank_normalized", "basic"] = "rank_normalized"
    """`rank_normalized`: bulk and tail ESS with R-hat. `basic`: ESS of the mean, and no R-hat."""
    selection: Literal["first", "random"] = "first"
    """Which usable simulations are tested when there are more than `simulations`."""
    allow_low_ess: bool = False
    """Whether fits under `min_ess` are exempt from the limit of 5% unusable simulations."""
    max_marginal_error: Annotated[float, Interval(gt=0, le=1)] = 0.1
    """With `models`: maximum standard error of a usable log marginal likelihood."""

    @property
    def is_quick(self) -> bool:
        """Whether short chains from the truth take the place of fits."""
        return self.name == "quick"


@dataclass(frozen=True)
class ResourcesConfig(ConfigSection):
    """What each job requests from the scheduler."""

    memory_mb: PositiveInt | None = None
    """Memory per job, in MB. Default: twice the peak so far, and at least 1,000."""
    minutes_per_fit: PositiveFloat | None = None
    """Expected run time of one simulation. Default: the mean run time so far."""
    threads: PositiveInt = 1
    """Threads per job, for parallel chains, BLAS and numba."""
    gpus: NonNegativeInt = 0
    """GPUs per job."""


@dataclass(frozen=True)
class CompileConfig(ConfigSection):
    """Options for compiling Stan programs, as CmdStanPy takes them."""

    stanc_options: dict[str, Any] = field(default_factory=dict)
    """Options of the Stan compiler, such as `include-paths`."""
    cpp_options: dict[str, Any] = field(default_factory=dict)
    """Variables for CmdStan's makefile, such as `STAN_THREADS`."""

    def map_references(self, transform: Callable[[str, str], str]) -> "CompileConfig":
        stanc_options, cpp_options = dict(self.stanc_options), dict(self.cpp_options)
        if paths := stanc_options.get("include-paths"):
            paths = paths.split(",") if isinstance(paths, str) else paths
            stanc_options["include-paths"] = [transform(INCLUDE_PATHS_KEY, str(p)) for p in paths]
        if header := cpp_options.get("USER_HEADER"):
            cpp_options["USER_HEADER"] = transform(USER_HEADER_KEY, str(header))
        return CompileConfig(stanc_options, cpp_options)


@dataclass(frozen=True)
class PublishedCounts(ConfigSection):
    """The counts of a published study, which the report shows beside this study's."""

    source: str
    """Citation of the published study."""
    run: PositiveInt
    """Number of simulations run."""
    usable: NonNegativeInt
    """Number of usable simulations."""
    bins: PositiveInt
    """Number of histogram bins, over all quantities."""
    below: NonNegativeInt
    """Number of bins below the band."""
    above: NonNegativeInt
    """Number of bins above the band."""


@dataclass(frozen=True)
class ReportConfig(ConfigSection):
    """Additional content of the report."""

    histograms: list[list[str]] = field(default_factory=list)
    """Lists of variables. Each list gets a figure of rank histograms."""
    reference: PublishedCounts | None = None
    """The counts of a published study to compare with."""


@dataclass(frozen=True)
class TwoStepSimulator(ConfigSection):
    """A simulator given as one function for the prior and one for the likelihood."""

    observe: str
    """`file.py:function(rng, truth, data)`, which returns simulated data."""
    prior: str | None = None
    """`file.py:function(rng, data)`, which returns true values. Not needed with `observed`."""
    row_parameters: str | None = None
    """With `observed` and a Stan model: `file.py:function(rng, truth, data)`, which returns the
    per-row parameters of new rows. The program's declarations then decide which data are rows."""


@dataclass(frozen=True)
class CandidateModel(ConfigSection):
    """One of the models whose posterior probabilities a study calibrates."""

    model: str
    """A Stan program, or `file.py:function(rng, data)` that returns a log marginal likelihood."""
    simulator: str | None = None
    """`file.py:function` or a Stan program. Default: derived from a Stan model."""
    prior_probability: Annotated[float, Interval(gt=0, lt=1)] | None = None
    """The probability that a simulation uses this model. Default: equal for all models."""
    name: str | None = None
    """The model's name in the results. Default: that of its function or file."""

    def map_references(self, transform: Callable[[str, str], str], key: str) -> "CandidateModel":
        simulator = self.simulator and transform(f"{key}.simulator", self.simulator)
        return replace(self, model=transform(f"{key}.model", self.model), simulator=simulator)


@dataclass(frozen=True)
class Study(ConfigSection):
    """A simulation-based calibration study."""

    model: str = ""
    """A Stan program, or `file.py:function`. Required, unless the study has `models`."""
    simulator: str | TwoStepSimulator | None = None
    """`file.py:function`, a Stan program, a directory of JSON files, or `{prior, observe}`.
    Default: derived from a Stan, NumPyro or PyMC model."""
    data: str | dict[str, Any] = field(default_factory=dict)
    """Inputs that are the same in every simulation: a mapping or a JSON file."""
    name: str = "study"
    """Results go to `results/<name>/`. Default: the stem of the study file."""
    backend: str = "auto"
    """The backend that fits the model. `auto` chooses one from the model and the settings."""
    simulator_backend: str = "auto"
    """The backend that runs a Stan simulator of a model that is not a Stan program."""
    fallback: bool | None = None
    """Whether the study moves to CmdStan if stanli cannot run it. Default: true under `auto`."""
    simulations: Annotated[int, Interval(ge=1, le=MAX_SIMULATIONS)] = 1024
    """Number of usable simulations to test."""
    seed: NonNegativeInt = 1
    """Seed of all random numbers."""
    alpha: Annotated[float, Interval(gt=0, lt=1)] = 0.01
    """Probability that a correct model gets the verdict `fail`."""
    quantities: list[str] | None = None
    """Variables or elements to rank. Default: all that are in both truth and posterior."""
    derived: str | None = None
    """`file.py:function(values, data)`, which returns more quantities to rank."""
    data_variables: list[str] | None = None
    """The outputs of a Stan simulator that are data. Default: the model's `data` block."""
    unused_data: list[str] = field(default_factory=list)
    """Simulated variables or elements that the model is meant not to read."""
    inits: Annotated[float, Ge(0)] | str | dict[str, Any] | None = None
    """Initial values of a Stan model: a radius, a mapping, or `file.py:function(rng, data)`."""
    sampler: dict[str, Any] = field(default_factory=dict)
    """Settings of the sampler. The backend defines the keys."""
    protocol: ProtocolConfig = ProtocolConfig()
    """The name of a preset, or the rules for thinning, convergence and selection."""
    compile: CompileConfig = CompileConfig()
    """Options for compiling Stan programs."""
    depends: list[str] = field(default_factory=list)
    """More files or directories that the results depend on."""
    observed: str | dict[str, Any] | None = None
    """Real data for posterior SBC: a mapping or a JSON file."""
    stop_early: bool = False
    """Whether the study stops as soon as its verdict is certain to be `fail`."""
    batch_size: PositiveInt | None = None
    """Number of simulations per job. Default: estimated from the pilot simulations' run time."""
    resources: ResourcesConfig = ResourcesConfig()
    """Memory, time, threads and GPUs per job."""
    report: ReportConfig = ReportConfig()
    """Additional figures and counts for the report."""
    outcomes: list[str] | None = None
    """The data that a derived simulator replaces. Default: those with a distribution."""
    accept: str | None = None
    """`file.py:function(data)`. A simulation is drawn again if this returns false."""
    independent_simulator: bool = True
    """False if the `simulator` was derived from the model, and so shares its mistakes."""
    models: list[CandidateModel] | None = None
    """In place of `model`: two or more models, whose posterior probabilities are calibrated."""

    @property
    def is_model_set(self) -> bool:
        return bool(self.models) and not self.model

    @property
    def model_names(self) -> list[str]:
        return [str(candidate.name) for candidate in self.models or ()]

    @property
    def prior_probabilities(self) -> list[float]:
        return [candidate.prior_probability or 0 for candidate in self.models or ()]

    def list_member_studies(self) -> list["Study"]:
        """Return a study for each of `models`, or else this study.

        A member has both `model` and `models`. The latter makes Stan programs keep their constants.
        """
        members = []
        for candidate in self.models or ():
            member = replace(self, model=candidate.model, simulator=candidate.simulator)
            if not is_stan_program(candidate.model):
                engine = self.backend if is_stan_program(candidate.simulator) else "auto"
                member = replace(member, backend="python", simulator_backend=engine)
            members.append(member)
        return members if self.is_model_set else [self]

    @property
    def has_derived_simulator(self) -> bool:
        if self.is_model_set:
            return any(member.has_derived_simulator for member in self.list_member_studies())
        return self.simulator is None or not self.independent_simulator

    @property
    def has_declared_rows(self) -> bool:
        """Whether the declarations of the Stan model decide how posterior SBC joins rows."""
        if isinstance(self.simulator, TwoStepSimulator):
            return self.simulator.row_parameters is not None
        return self.simulator is None and self.observed is not None

    def map_references(self, transform: Callable[[str, str], str]) -> "Study":
        """Return a copy with `transform(key, reference)` applied to each reference to a file."""
        changes: dict[str, Any] = {"depends": [transform("depends", f) for f in self.depends]}
        for key in "model", "simulator", "data", "derived", "inits", "observed", "accept":
            if isinstance(reference := getattr(self, key), str) and (reference or key != "model"):
                changes[key] = transform(key, reference)
        if self.models:
            changes["models"] = [
                candidate.map_references(transform, f"models.{index}")
                for index, candidate in enumerate(self.models)
            ]
        if isinstance(self.simulator, TwoStepSimulator):
            steps = {
                step: transform(f"simulator.{step}", reference)
                for step, reference in vars(self.simulator).items()
                if reference
            }
            changes["simulator"] = TwoStepSimulator(**steps)
        return replace(self, **changes, compile=self.compile.map_references(transform))

    def list_references(self) -> list[tuple[str, str]]:
        """Return (key, reference) for each reference to a file."""
        references: list[tuple[str, str]] = []

        def collect_reference(key: str, reference: str) -> str:
            references.append((key, reference))
            return reference

        self.map_references(collect_reference)
        return references


class SettingError(ValueError):
    """The value of study key `key` is invalid. The loader adds the file and the line."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(f"{key}: {cause}")
        self.key = key


def split_reference(reference: str) -> tuple[str, str | None]:
    """Split `file.py:function` into its file and function. A plain path has no function."""
    file, _, function_name = reference.rpartition(":")
    return (file, function_name) if file.endswith((".py", ".pickle")) else (reference, None)


def is_stan_program(reference: object) -> bool:
    return isinstance(reference, str) and reference.endswith(".stan")
