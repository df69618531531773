"""The wheel works outside the checkout, with no CmdStan and no program on PATH."""

import subprocess
import sys
import sysconfig
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder
from support import ROOT, write_study


@pytest.fixture(scope="module")
def run_installed(tmp_path_factory):
    """Return a function that runs the wheel in a virtual environment with this one's libraries."""
    home = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    packages = next(home.glob("lib/*/site-packages"))
    with zipfile.ZipFile(next(WheelBuilder(str(ROOT)).build(directory=str(home)))) as wheel:
        wheel.extractall(packages)
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    environment = {"PATH": str(home / "empty"), "HOME": str(home)}

    def run_command(*arguments, cwd):
        command = [home / "bin" / "python", "-m", "flatrank", *arguments]
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)

    return run_command


@pytest.mark.xdist_group("installed")
def test_python_study_runs_without_cmdstan(run_installed, tmp_path):
    process = run_installed("run", write_study(tmp_path), cwd=tmp_path)
    assert process.returncode == 0, process.stderr


@pytest.mark.xdist_group("installed")
def test_stan_study_runs_without_cmdstan(run_installed, tmp_path):
    study = ROOT / "examples" / "gamma_rate" / "right.yaml"
    process = run_installed("run", study, "--simulations", "20", cwd=tmp_path)
    assert process.returncode == 0, process.stderr


@pytest.mark.xdist_group("installed")
def test_cmdstan_backend_prints_install_hint(run_installed, tmp_path):
    process = run_installed("run", "rrr", "--set", "backend=cmdstan", cwd=tmp_path)
    assert process.returncode == 2 and "conda install -c conda-forge cmdstan" in process.stderr
