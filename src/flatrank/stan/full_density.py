"""Rewrites a Stan program so that its log density keeps every normalising constant."""

from collections.abc import Collection, Sequence
from pathlib import Path

from flatrank.stan import syntax
from flatrank.stan.parser import find_tilde_spans
from flatrank.stan.program import StanProgram
from flatrank.stan.tokens import Token, read_tokens

# A built-in distribution has a mass function if its name starts with one of these.
_DISCRETE_PREFIXES = (
    "bernoulli",
    "beta_binomial",
    "beta_neg_binomial",
    "binomial",
    "categorical",
    "dirichlet_multinomial",
    "discrete_range",
    "hypergeometric",
    "laplace_marginal_",
    "multinomial",
    "neg_binomial",
    "ordered_",
    "poisson",
    "yule_simon",
)
_UNUSED_DECLARATION = " real flatrank_unused_parameter; "
_FULL_SUFFIXES = {"_lupdf": "_lpdf", "_lupmf": "_lpmf"}


def write_full_density_source(program: StanProgram, include_paths: Sequence[Path]) -> str:
    """Return the source of `program` with `target +=` for `~`, and `_lpdf` for `_lupdf`.

    Each statement of the main file keeps its line number. An included file takes one line.
    A program without parameters gets one that it does not use, since CmdStan evaluates no other.
    """
    tokens, _ = read_tokens(program.files[0], include_paths)
    texts = [" " * token.follows_whitespace + _restore_constants(token) for token in tokens]
    function_names = {function.name for function in program.tree.functions}
    for statement, span in find_tilde_spans(tokens):
        replacement = _rewrite_tilde(statement, texts[span], function_names)
        texts[span] = [replacement] + [""] * (span.stop - span.start - 1)
    if not program.parameters:
        _add_unused_parameter(tokens, texts)
    parts, line = [], 1
    for token, text in zip(tokens, texts, strict=True):
        if token.location.file == program.files[0] and token.location.line > line:
            parts.append("\n" * (token.location.line - line))
            line = token.location.line
        parts.append(text)
    return "".join(parts) + "\n"


def _add_unused_parameter(tokens: list[Token], texts: list[str]) -> None:
    """Edit `texts` at the first block that is `parameters` or must follow it."""
    depth = 0
    for index, token in enumerate(tokens):
        words = [each.text for each in tokens[index : index + 2]]
        if not depth and token.text == "parameters":
            texts[index + 1] += _UNUSED_DECLARATION
            return
        is_later_block = token.text in ("model", "generated") or words == [
            "transformed",
            "parameters",
        ]
        if not depth and (is_later_block or token.kind == "end"):
            texts[index] = f" parameters {{{_UNUSED_DECLARATION}}} {texts[index]}"
            return
        depth += (token.text == "{") - (token.text == "}")


def _restore_constants(token: Token) -> str:
    stem, suffix = token.text[:-6], token.text[-6:]
    return stem + _FULL_SUFFIXES.get(suffix, suffix)


def _rewrite_tilde(
    statement: syntax.Tilde, texts: list[str], function_names: Collection[str]
) -> str:
    """`texts` are the tokens of `statement`, up to and including its semicolon."""
    symbols, name = [text.strip() for text in texts], statement.distribution
    tilde_index = symbols.index("~")
    depth = 0
    for closing_index in range(tilde_index + 2, len(symbols)):
        depth += (symbols[closing_index] == "(") - (symbols[closing_index] == ")")
        if not depth:
            break
    parts = texts[:tilde_index], texts[tilde_index + 3 : closing_index]
    arguments = " | ".join("".join(part).strip() for part in parts if part)
    is_discrete = f"{name}_lpmf" in function_names or (
        f"{name}_lpdf" not in function_names and name.startswith(_DISCRETE_PREFIXES)
    )
    kind = "pmf" if is_discrete else "pdf"
    increment = f" target += {name}_l{kind}({arguments})"
    if statement.lower is None and statement.upper is None:
        return f"{increment};"
    # Stan computes the truncation term in full, so only the dropped constant is added.
    return f" {{{''.join(texts)}{increment} - {name}_lu{kind}({arguments}); }}"
