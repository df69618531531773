"""Write two copies of stan/rrr.stan with a wrong prior, and a study file for each.

The bundled study, config/config.yaml, is the correct counterpart of both.
"""

from pathlib import Path

EXAMPLE_DIRECTORY = Path(__file__).resolve().parent
ROOT = EXAMPLE_DIRECTORY.parents[1]
SIGMA_PRIOR = "  sigma ~ std_normal();\n"
# Each value replaces SIGMA_PRIOR in the model block.
REPLACEMENTS = {
    "no_diagonal_term": SIGMA_PRIOR
    + """\
  // wrong: cancels the x^(k-i) term in the prior of L's diagonal
  vector[k] L_diagonal = diagonal(cholesky_decompose(tcrossprod(B[1:k])));
  for (i in 1:k) target += (i - k) * log(L_diagonal[i]);
""",
    "sigma_prior": "  sigma ~ normal(0, 0.2); // wrong: the simulator's scale is 1\n",
}

prefix, suffix = (ROOT / "stan/rrr.stan").read_text().split(SIGMA_PRIOR)
template = (ROOT / "config/config.yaml").read_text().replace("rrr_sim", "../../config/rrr_sim")
for name, replacement in REPLACEMENTS.items():
    (EXAMPLE_DIRECTORY / f"{name}.stan").write_text(prefix + replacement + suffix)
    study = template.replace("../stan/rrr.stan", f"{name}.stan")
    study = study.replace("name: rrr", f"name: {name}")
    (EXAMPLE_DIRECTORY / f"{name}.yaml").write_text(study + "stop_early: true\n")
