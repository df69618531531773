"""Eight schools on 2 cores with equal settings: the backend numpyro or pymc beside simuk.

flatrank's time is that of the whole command, with an empty compilation cache. simuk has a warm
cache, and its time is extrapolated from two small studies. It needs `pip install simuk`.
"""

import argparse
import os
from pathlib import Path
from unittest.mock import patch

from overhead import CORE_COUNT, EQUAL_SETTINGS, time_peer
from timing import FLATRANK, ROOT, create_temp_directory, measure_command

SIMULATION_COUNT = 200
PEER_SIZES = (2, 12)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["numpyro", "pymc"])
    parser.add_argument("--simuk", metavar="PYTHON", help="The interpreter that has it.")
    arguments = parser.parse_args()
    with create_temp_directory() as name:
        directory, study = Path(name), ROOT / "examples" / arguments.backend / "study.yaml"
        options = "--cores", CORE_COUNT, "--simulations", SIMULATION_COUNT, *EQUAL_SETTINGS
        cache = {
            "PYTENSOR_FLAGS": f"base_compiledir={name}/cache",
            "FLATRANK_CACHE": f"{name}/cache",
        }
        with patch.dict(os.environ, cache):
            seconds, _ = measure_command(*FLATRANK, "run", study, *options, cwd=directory)
        print(f"| flatrank with {arguments.backend} | {seconds:.1f} s | 1 |", flush=True)
        if arguments.simuk:
            command = [arguments.simuk, ROOT / "benchmarks/peers/run_simuk.py", arguments.backend]
            measure_command(*command, 1, "equal", cwd=directory)  # fills its caches
            peer_seconds = time_peer(directory, command, PEER_SIZES, SIMULATION_COUNT)
            print(f"| simuk | {peer_seconds:.0f} s | {peer_seconds / seconds:.1f} |")


if __name__ == "__main__":
    main()
