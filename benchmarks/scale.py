"""Measures time and memory at ten times the number of simulations, and of quantities."""

from pathlib import Path

from timing import (
    FLATRANK,
    create_temp_directory,
    measure_command,
    print_measurement,
    write_cheap_study,
)

SIZES = (10_000, 50), (100_000, 50), (1024, 500), (1024, 5000)  # simulations and quantities


def main() -> None:
    run_seconds = []
    with create_temp_directory() as name:
        for simulation_count, quantity_count in SIZES:
            study = write_cheap_study(Path(name), quantity_count, simulation_count)
            output_directory = study.with_suffix("")
            size = f"{simulation_count:,} x {quantity_count:,}"
            command = *FLATRANK, "run", study, "--out", output_directory
            run_seconds.append(print_measurement(f"run, {size}", measure_command(*command)))
            report_measurement = measure_command(*FLATRANK, "report", output_directory)
            print_measurement(f"report, {size}", report_measurement)
            print_measurement(f"run again, {size}", measure_command(*command))
    print(f"Ten times the simulations: {run_seconds[1] / run_seconds[0]:.1f}x.")
    print(f"Ten times the quantities: {run_seconds[3] / run_seconds[2]:.1f}x.")


if __name__ == "__main__":
    main()
