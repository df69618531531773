"""Different studies keep their own directories, and an edited study keeps its directory."""

from functools import partial
from pathlib import Path

import pytest
from support import write_study

from flatrank.api.objects import convert_to_document
from flatrank.pipeline.default_directory import get_origin, select_default_directory
from flatrank.pipeline.invocation import create_invocation
from flatrank.storage.temp_directories import create_temp_directory
from flatrank.study.loading import read_study


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def claim_directory(source, overrides=None):
    """Start a study as `run_study` does, and return the name of its directory."""
    study = read_study(source, overrides)
    origin = get_origin(study, source)
    directory = select_default_directory(study, origin)
    create_invocation(study, directory, "test", origin).prepare_directory()
    return directory.root.name


def claim_call_directory(model, **keys):
    with create_temp_directory() as temp_directory:
        keys = {"model": model, "simulator": define_function("draw", 0)} | keys
        return claim_directory({}, convert_to_document(keys, temp_directory))


def define_function(name, constant):
    """Define a function as a notebook's cell does."""
    namespace = {"__name__": "__main__"}
    exec(f"def {name}(rng, data, draws=None, shift=0): return {constant}", namespace)
    return namespace[name]


def create_closure(shift):
    def fit(rng, data, draws):
        return shift

    return fit


def test_files_with_one_stem_get_separate_directories(tmp_path):
    for name in "a", "b":
        Path(name).mkdir()
    first, second = write_study(Path("a")), write_study(Path("b"))
    assert [claim_directory(path) for path in (first, second)] == ["study", "study-2"]
    write_study(Path("b"), seed=5)
    assert claim_directory(tmp_path / second, {"data.N": 9}) == "study-2"
    Path("a").rename("moved")
    assert claim_directory(second) == "study-2"
    assert claim_directory(Path("moved/study.yaml")) == "study"


def test_explicit_name_always_selects_its_directory():
    assert claim_call_directory(define_function("fit", 1), name="mine") == "mine"
    assert claim_call_directory(define_function("other_fit", 2), name="mine") == "mine"


def test_different_calls_get_separate_directories():
    fit = define_function("fit", 1)
    calls = [
        partial(claim_call_directory, model)
        for model in (
            fit,
            define_function("other_fit", 1),
            create_closure(0),
            create_closure(1),
            partial(fit, shift=1),
            partial(fit, shift=2),
            lambda rng, data, draws: 1,
            lambda rng, data, draws: 2,
        )
    ]
    calls += [partial(claim_call_directory, fit, data={"N": count}) for count in (5, 50)]
    names = [call() for call in calls]
    assert len(set(names)) == len(calls) and [call() for call in calls] == names


def test_function_edit_and_more_simulations_keep_the_directory():
    assert claim_call_directory(define_function("fit", 1)) == "study"
    assert claim_call_directory(define_function("fit", 2), simulations=5000) == "study"
