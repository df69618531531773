"""Times studies with this checkout and with another one, such as that of the last release.

The other checkout runs in this environment. Its C++ compilation is timed only after an edit.
"""

import argparse
import os
import re
import shutil
import tempfile
import uuid
from pathlib import Path

from timing import FLATRANK, ROOT, measure_command

TUTORIAL_SIMULATOR = """
def draw(rng, data):
    p = rng.beta(2, 2)
    return {"p": p}, {"flips": rng.binomial(1, p, data["N"])}
"""


def time_study(checkout: Path, study: Path | str, directory: Path, *options: object) -> float:
    """Return the seconds to a `pass`."""
    os.environ["PYTHONPATH"] = str(checkout / "src")
    shutil.rmtree(directory / "out", ignore_errors=True)
    command = *FLATRANK, "run", study, "--out", directory / "out", *options
    return measure_command(*command, statuses=[0])[0]


def time_tutorial_edit(checkout: Path, directory: Path) -> float:
    """Return the seconds from the tutorial's correction of the model to the `pass`."""
    program = re.findall(r"(?s)```stan\n(.*?)```", (ROOT / "docs/tutorial.md").read_text())[0]
    edited = f"// {uuid.uuid4()}\n" + program.replace("flips[2 : N] ~", "flips ~")
    (directory / "coin.stan").write_text(edited)
    (directory / "coin.py").write_text(TUTORIAL_SIMULATOR)
    study = directory / "coin.yaml"
    study.write_text("{model: coin.stan, simulator: 'coin.py:draw', data: {N: 10}}")
    return time_study(checkout, study, directory)


def main() -> None:
    studies = {"bundled": "rrr", "intercepts": ROOT / "examples/varying_intercepts/right.yaml"}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("cases", nargs="+", choices=[*studies, "edit"])
    parser.add_argument("--simulations", type=int, default=1024)
    arguments = parser.parse_args()
    for case in arguments.cases:
        times = []
        for checkout in arguments.checkout.resolve(), ROOT:
            with tempfile.TemporaryDirectory() as name:
                if case == "edit":
                    times.append(time_tutorial_edit(checkout, Path(name)))
                    continue
                os.environ["PYTHONPATH"] = str(checkout / "src")
                measure_command(*FLATRANK, "run", studies[case], "--out", name, "--simulations", 1)
                options = "--simulations", arguments.simulations
                times.append(time_study(checkout, studies[case], Path(name), *options))
        print(f"| {case} | {times[0]:.1f} s | {times[1]:.1f} s | {times[1] / times[0]:.2f} |")


if __name__ == "__main__":
    main()
