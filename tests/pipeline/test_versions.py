"""Every edit that can change a rank changes the config hash, and is named."""

import pytest
from support import write_study

from flatrank.core.config import ProtocolConfig, Study
from flatrank.pipeline.snapshot import find_study_inputs
from flatrank.pipeline.versions import describe_changes, select_version
from flatrank.storage.layout import ResultsDirectory
from flatrank.study.loading import read_study
from flatrank.study.serialization import compute_config_hash

FILES = {
    "model.stan": "#include parts/prior.stan\nmodel { x ~ normal(0, 1); }",
    "parts/prior.stan": "parameters { real x; }",
    "simulate.py": "import helper\ndef draw(rng, data):\n    from package.inner import f\n",
    "helper.py": "import deeper",
    "deeper.py": "",
    "package/__init__.py": "",
    "package/inner.py": "from . import sibling",
    "package/sibling.py": "",
    "data.json": "{}",
    "weights/a.bin": "0",
    "unused.py": "",
}
KEYS = {"model": "model.stan", "simulator": "simulate.py:draw", "data": "data.json"}


def write_study_files(directory):
    for name, text in FILES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return write_study(directory, **KEYS, depends=["weights"])


def create_manifest(path, **overrides):
    inputs = find_study_inputs(read_study(path, overrides))
    return select_version(inputs, ResultsDirectory(path.parent / "out"))


def test_config_hash_is_pinned():
    """If this fails, every stored study would start afresh: raise RECORD_VERSION deliberately."""
    study = Study(
        "files/model.py:fit",
        "files/model.py:draw",
        data={"n": 3},
        backend="python",
        seed=7,
        sampler={"iter_sampling": 572},
        protocol=ProtocolConfig(draws=63),
    )
    config_hash = compute_config_hash(study, {"files/model.py": "0" * 64}, {"numpy": "2.0.0"})
    assert config_hash == "258dbb8069203f21"


@pytest.mark.parametrize("name", FILES)
def test_file_edit_changes_the_hash(tmp_path, name):
    path = write_study_files(tmp_path)
    before = create_manifest(path)
    (tmp_path / name).write_text(FILES[name] + "\n")
    after = create_manifest(path)
    if name == "unused.py":
        assert after.config_hash == before.config_hash
    else:
        assert after.config_hash != before.config_hash
        assert describe_changes(before, after, ResultsDirectory(tmp_path)) == name


@pytest.mark.parametrize(
    ("key", "value"),
    [("seed", 2), ("sampler.adapt_delta", 0.9), ("protocol.max_rhat", 1.01), ("inits", 0.1)],
)
def test_setting_edit_changes_the_hash(tmp_path, key, value):
    path = write_study_files(tmp_path)
    before, after = create_manifest(path), create_manifest(path, **{key: value})
    assert before.config_hash != after.config_hash
    assert describe_changes(before, after, ResultsDirectory(tmp_path)) == f"`{key.split('.')[0]}`"


def test_location_and_rank_neutral_settings_keep_the_hash(tmp_path):
    overrides = {"simulations": 5, "batch_size": 2, "alpha": 0.05, "name": "x", "stop_early": True}
    overrides |= {"protocol.timeout": 7200, "protocol.max_extensions": 6}
    first = create_manifest(write_study_files(tmp_path / "a"))
    second = create_manifest(write_study_files(tmp_path / "b"), **overrides)
    assert first.config_hash == second.config_hash
