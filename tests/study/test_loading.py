import json

import pytest
from ppl_support import require_backend
from ruamel.yaml import YAML
from support import ROOT, run_cli, write_study

from flatrank.core.errors import InputError
from flatrank.study.document import parse_settings
from flatrank.study.loading import read_study
from flatrank.study.schema import build_schema
from flatrank.study.serialization import STORED_KEYS, deserialize_study, serialize_study
from flatrank.study.validation import list_keys

START = "model: normal.py:fit\nsimulator: normal.py:draw\n"
MERGES = "".join(f"a{i + 1}: &a{i + 1} {{<<: [{f'*a{i}, ' * 30}]}}\n" for i in range(6))
DOUBLING = "".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(9))


@pytest.fixture
def read(tmp_path):
    def read_text(text, *settings):
        write_study(tmp_path).write_text(text)
        return read_study(tmp_path / "study.yaml", parse_settings(settings))

    return read_text


def test_defaults_are_filled_in(read):
    study = read(START)
    assert (study.name, study.simulations, study.seed, study.alpha) == ("study", 1024, 1, 0.01)
    assert (study.protocol.draws, study.protocol.min_ess) == (127, 381)


def test_numbers_are_read_in_any_notation(read):
    study = read(START + "simulations: 1e3\ndata: {N: 1e3, on: 1}\nalpha: 5e-2")
    assert (study.simulations, study.data, study.alpha) == (1000, {"N": 1000, "on": 1}, 0.05)


def test_settings_override_single_keys(read, tmp_path):
    (tmp_path / "d.json").write_text('{"N": 3, "K": 4}')
    study = read(START + "data: d.json", "data.N=50", "protocol.draws=31")
    assert (study.data, study.protocol.min_ess) == ({"N": 50, "K": 4}, 93)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START + "simulatons: 3", "line 3: simulatons: unknown key. Did you mean 'simulations'"),
        (
            START + "sampler:\n  iter_samples: 3",
            "line 4: sampler.iter_samples: unknown key. Did you mean 'iter_sampling'",
        ),
        (START + "simulations: many", "line 3: simulations: .*integer"),
        (START + "simulations: 0", "simulations: .*greater than or equal to 1"),
        (START + "data: lost.json", "line 3: data: .*lost.json does not exist"),
        (START + "sampler: {adapt_delta: 0.9}", "does not apply to a Python model"),
        (START + "observed: {y: [1]}", "posterior SBC needs"),
        (START + "seed: 1\nseed: 2", "line 4: not valid YAML: .*duplicate key"),
        (START + "data: {N: [1", "not valid YAML"),
        (START + "data: " + "[" * 5000, "nests more than 20 levels"),
        (START + "a0: &a0 [1]\n" + DOUBLING, "expands to more than"),
        (START + "a0: &a0 {N: 5}\n" + MERGES, "expands to more than"),
        (START + "data: &loop {a: *loop}", "nests more than 20 levels"),
        (START + "#" * 1_000_001, "over 1 MB"),
        ("model: normal.py\nsimulator: normal.py:draw", "line 1: model: must be a Stan program or"),
        ("model: normal.py:fit", "simulator: this key is required"),
        ("", "must hold keys and values"),
    ],
    ids=lambda text: text[-24:],
)
def test_mistake_is_named_with_its_location(read, text, message):
    with pytest.raises(InputError, match=f"study.yaml.*{message}"):
        read(text)


def test_bad_input_exits_with_2_and_writes_nothing(tmp_path):
    process = run_cli("run", write_study(tmp_path, sead=3), cwd=tmp_path)
    assert process.returncode == 2 and "Did you mean 'seed'" in process.stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    "file",
    [*ROOT.glob("config/*.yaml"), *ROOT.glob("examples/*/*.yaml")],
    ids=lambda file: f"{file.parent.name}/{file.name}",
)
def test_every_bundled_study_reads_and_survives_storage(file):
    require_backend(YAML().load(file).get("backend"))
    study = read_study(file)
    assert deserialize_study(json.loads(json.dumps(serialize_study(study)))) == study


def test_every_key_is_stored():
    for section_type, keys in STORED_KEYS.items():
        assert sorted(keys.split()) == sorted(list_keys(section_type))


def test_published_schema_is_current_and_describes_every_key():
    """`make schema` writes it again."""
    published = json.loads((ROOT / "workflow/schemas/study.schema.json").read_text())
    schema = build_schema()
    for name, section in {None: schema, **schema["$defs"]}.items():
        properties = (published["$defs"][name] if name else published)["properties"]
        assert properties.keys() == section["properties"].keys()
        assert all(each["description"] for each in properties.values())
