"""The workflow without `flatrank run`: on its own, included, and as a module."""

import json
import subprocess
import sys

import pytest
from support import ROOT, read_summary, run_cli, write_study

MODULE_SNAKEFILE = """\
from flatrank.pipeline import get_snakefile
configfile: "config/sbc.yaml"
rule publish:
    input: "results/sbc/summary.json"
    output: "verdict.json"
    shell: "cp {input} {output}"
module sbc:
    snakefile: get_snakefile()
    config: config
use rule * from sbc as sbc_*
"""


def run_snakemake(*arguments, cwd):
    command = [sys.executable, "-m", "snakemake", "--cores", "2", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_standalone_workflow_runs_with_typed_overrides_and_reports(tmp_path, count_fits):
    study = write_study(tmp_path, sampler={"options": {"shift": 2}})
    arguments = "-s", ROOT / "Snakefile", "--configfile", study
    arguments += "--config", "protocol={independent: false}", "sampler={options: {chains: 3}}"
    process = run_snakemake(*arguments, cwd=tmp_path)
    assert process.returncode == 0 and "Verdict: fail" in process.stderr and count_fits() == 30
    stored = json.loads((tmp_path / "results/study/run.json").read_text())["study"]
    assert stored["data"] == {} and stored["protocol"]["independent"] is False
    assert stored["sampler"]["options"] == {"shift": 2, "chains": 3}

    assert run_cli("run", study, "--set", "sampler.options.chains=3", cwd=tmp_path).returncode == 3
    assert run_snakemake("--report", "all.html", *arguments, cwd=tmp_path).returncode == 0
    caption = (ROOT / "workflow/report/ecdf.rst").read_text()[:20]
    assert caption in (tmp_path / "all.html").read_text() and count_fits() == 0


def test_module_runs_the_users_study_and_updates_dependent_rules(tmp_path, count_fits):
    (tmp_path / "config").mkdir()
    write_study(tmp_path / "config").rename(tmp_path / "config/sbc.yaml")
    (tmp_path / "Snakefile").write_text(MODULE_SNAKEFILE)
    process = run_snakemake("verdict.json", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert json.loads((tmp_path / "verdict.json").read_text())["verdict"] == "pass"
    assert count_fits() == 30 and read_summary(tmp_path / "results/sbc")["name"] == "sbc"
    assert "Nothing to be done" in run_snakemake("verdict.json", cwd=tmp_path).stderr

    model = tmp_path / "config/normal.py"
    model.write_text(model.read_text().replace("shift=0", "shift=3"))
    assert run_snakemake("verdict.json", cwd=tmp_path).returncode == 0
    assert json.loads((tmp_path / "verdict.json").read_text())["verdict"] == "fail"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ('configfile: "study.yaml"\ninclude: get_snakefile()', "results/study/summary.json"),
        (
            'configfile: "nested.yaml"\nmodule m:\n  snakefile: get_snakefile()\n'
            '  config: config["sbc"]\nuse rule * from m',
            "elsewhere/summary.json",
        ),
        ("module m:\n  snakefile: get_snakefile()\nuse rule * from m", "has no key 'model'"),
    ],
    ids=["include", "section", "no_config"],
)
def test_dry_run_plans_the_users_study_and_writes_nothing(tmp_path, lines, expected):
    section = json.loads(write_study(tmp_path).read_text()) | {"out": "elsewhere"}
    (tmp_path / "nested.yaml").write_text(json.dumps({"samples": ["a"], "sbc": section}))
    (tmp_path / "Snakefile").write_text(f"from flatrank.pipeline import get_snakefile\n{lines}\n")
    process = run_snakemake("--dry-run", "all", cwd=tmp_path)
    assert expected in process.stdout + process.stderr
    assert not (tmp_path / "results").exists() and not (tmp_path / "elsewhere").exists()
