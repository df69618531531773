"""Derives a Python simulator from a Stan program and its data."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

from flatrank.core.errors import InputError, suggest_alternative
from flatrank.derivation.context import Context
from flatrank.derivation.draws import find_default_outcomes
from flatrank.derivation.model import GenerativeModel
from flatrank.derivation.module_source import ModuleWriter
from flatrank.derivation.nodes import Problem, Stage
from flatrank.derivation.rows import RowStructure, Values, find_row_structure
from flatrank.derivation.verification import Verifier
from flatrank.stan.program import StanProgram


@dataclass(frozen=True)
class DerivedSimulator:
    """The source of a module with `prior`, `observe`, `accept`, `draw`, `draw_row_parameters`."""

    source: str
    outcomes: tuple[str, ...]
    flat_parameters: tuple[str, ...]  # those with an improper uniform prior on some element
    problems: tuple[Problem, ...]
    rows: RowStructure  # valid only if `supports_posterior_sbc`

    @property
    def supports_prior_sbc(self) -> bool:
        return not self.flat_parameters and not self.list_problems(Stage.PRIOR, Stage.OBSERVE)

    @property
    def supports_posterior_sbc(self) -> bool:
        return not self.list_problems(Stage.OBSERVE, Stage.ROWS)

    def list_problems(self, *stages: Stage) -> list[Problem]:
        return [problem for problem in self.problems if problem.stage in stages]

    def load_module(self) -> ModuleType:
        module = ModuleType("derived_simulator")
        exec(compile(self.source, "<derived simulator>", "exec"), vars(module))
        return module


def derive_simulator(
    program: StanProgram, data: Values, outcomes: Sequence[str] | None = None
) -> DerivedSimulator:
    """Derive a simulator that draws from exactly the joint density of `program`, given `data`.

    `outcomes` are the data variables to simulate: by default, those that have a distribution.
    `data` may lack them. Raises InputError if `data` or `outcomes` do not match the program.
    """
    for name in outcomes or ():
        if name not in program.data:
            raise InputError(
                f"`outcomes` has '{name}', which is not in the data block of {program.files[0]}."
                f"{suggest_alternative(name, program.data) or ' Remove it.'}"
            )
    try:
        return _build_simulator(program, data, outcomes)
    except (RecursionError, SyntaxError) as error:
        raise InputError(
            f"{program.files[0]}: an expression is too long, or blocks are nested too deeply, to "
            "derive a simulator. Split it, or write the simulator."
        ) from error
    except InputError as error:
        raise InputError(f"The data do not match {program.files[0]}: {error}") from error


def _build_simulator(
    program: StanProgram, data: Values, outcomes: Sequence[str] | None
) -> DerivedSimulator:
    context = Context(program)
    if outcomes is None:
        outcomes = find_default_outcomes(context)
    model = GenerativeModel(context, tuple(name for name in program.data if name in outcomes))
    rows = find_row_structure(model)
    writer = ModuleWriter(model, rows)
    verifier = Verifier(model, writer.write_verification_module(), data)
    verifier.verify_stages(rows)
    # A parameter that an underived prior term involves has an unknown prior, not a flat one.
    flat_names = verifier.flat_names.difference(
        *(
            dependencies
            for dependencies in map(model.find_term_dependencies, model.underived_terms)
            if model.outcomes and dependencies.isdisjoint(model.outcomes)
        )
    )
    return DerivedSimulator(
        source=writer.write_simulator(),
        outcomes=model.outcomes,
        flat_parameters=tuple(name for name in model.parameters if name in flat_names),
        problems=tuple(model.problems),
        rows=rows,
    )
