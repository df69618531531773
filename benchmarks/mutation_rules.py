"""Rules that each put one mistake into a Stan program."""

import re
from collections.abc import Iterator

_DISTRIBUTION = re.compile(r"(~ \w+\(|_lp[dm]f\([^|]*\| )(.*)(\);)$")
_HAS_SCALE = re.compile(r"\b(normal|lognormal|student_t|cauchy|gamma|exponential)(_lpdf)?\(")


def generate_mutants(program: str) -> Iterator[tuple[str, str, str]]:
    """Yield the rule, the changed line and the program, for the lines that define the density."""
    lines = program.splitlines()
    is_in_density = False
    for number, line in enumerate(lines):
        if line[:1].isalpha():
            is_in_density = line.startswith(("model", "transformed parameters"))
        elif is_in_density:
            for rule, changed_line in _mutate_line(code := line.partition("//")[0].rstrip()):
                if changed_line != code:
                    mutant = "\n".join([*lines[:number], changed_line, *lines[number + 1 :]])
                    yield rule, changed_line.strip() or f"(dropped) {code.strip()}", mutant


def _mutate_line(line: str) -> Iterator[tuple[str, str]]:
    if "~" in line or "target +=" in line:
        yield "dropped statement", ""
    if loop := re.search(r"in (\d+) : (\w+)\)", line):
        for bounds in f"{int(loop[1]) + 1} : {loop[2]}", f"{loop[1]} : {loop[2]} - 1":
            yield "loop bound", line.replace(loop[0], f"in {bounds})")
    for index in re.finditer(r"\[([a-z])\]", line):
        yield "wrong index", f"{line[: index.start()]}[1]{line[index.end() :]}"
    yield "wrong index", re.sub(r"\[([a-z]), ([a-z])\]", r"[\2, \2]", line)
    line = line.replace("std_normal()", "normal(0, 1)")
    if not (call := _DISTRIBUTION.search(line)):
        return
    arguments = _split_arguments(call[2])

    def replace_arguments(*changed: str) -> str:
        return line[: call.start(2)] + ", ".join(changed) + line[call.end(2) :]

    if _HAS_SCALE.search(line):
        for factor in 0.7, 1.3:
            yield "scale", replace_arguments(*arguments[:-1], f"{factor} * ({arguments[-1]})")
    if len(arguments) > 1:
        yield "swapped arguments", replace_arguments(*arguments[:-2], *arguments[:-3:-1])


def _split_arguments(text: str) -> list[str]:
    arguments, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += character
    return [argument.strip() for argument in arguments]
