"""The text that the interfaces print at the end of a study."""

from pathlib import Path
from typing import Any


def format_verdict(summary: dict[str, Any], report_path: Path) -> str:
    lines = [f"Verdict: {summary['verdict']}", *(f"  {line}" for line in summary["explanation"])]
    return "\n".join([*lines, f"Report: {report_path}"])
