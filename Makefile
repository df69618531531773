# With micromamba, mamba or conda, the environment is .conda/ and has CmdStan. Otherwise, or with
# `make CONDA=`, it is the virtual environment .venv/, and Stan programs run on stanli alone.
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
PYTHON := python3
ENV_NAME := $(if $(CONDA),.conda,.venv)
ENV := $(CURDIR)/$(ENV_NAME)
RUN := PATH="$(ENV)/bin:$$PATH"
STUDIES := $(filter-out config/files2019.yaml,$(wildcard config/*.yaml))

.PHONY: env run test lint calibrate bench slurm schema constraints

env: $(ENV_NAME)/.ready

.conda/.ready: environment.yml pyproject.toml constraints.txt
	if test -d .conda/conda-meta; then "$(CONDA)" env update -q -p "$(ENV)" -f environment.yml </dev/null; \
	else "$(CONDA)" env create -q -y -p "$(ENV)" -f environment.yml; fi
	$(RUN) python -m pip install -q -c constraints.txt -e '.[test,numpyro]'
	$(RUN) python -m compileall -q src
	touch $@

.venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(RUN) python -m pip install -q -c constraints.txt -e '.[test]'
	$(RUN) python -m compileall -q src
	touch $@

run: env
	@$(RUN) flatrank run config/config.yaml

test: env
	$(RUN) pytest -q -rs -n auto --dist loadgroup

lint: env
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) snakefmt --check Snakefile workflow
	$(RUN) snakemake --lint

# The long checks of correctness: shipped studies, the gallery, false alarms and endurance.
calibrate: env
	for study in $(STUDIES); do $(RUN) flatrank run $$study || exit; done
	$(RUN) flatrank run rrr --set 'data={n: 40, p: 5, c: 4, k: 3}' --out results/rrr-k3
	$(RUN) flatrank run rrr --set 'data={n: 30, p: 6, c: 3, k: 1}' --out results/rrr-k1
	$(RUN) python -m pip install -q -c constraints.txt -e '.[numpyro,pymc]' bambi
	$(RUN) pytest -q tests/backends -k pymc
	for example in numpyro pymc bambi; do \
	$(RUN) flatrank run examples/$$example/study.yaml --out results/$$example || exit; done
	$(RUN) python benchmarks/gallery.py
	$(RUN) python benchmarks/gallery_variants.py backend=stanli backend=cmdstan protocol=quick
	$(RUN) python benchmarks/false_alarms.py
	$(RUN) python benchmarks/ignored_data.py
	$(RUN) python benchmarks/quick_check.py power alarms direct
	$(RUN) python benchmarks/mutants.py
	$(RUN) python benchmarks/bayes_factors.py
	$(RUN) python benchmarks/regression_awkward.py
	$(RUN) python benchmarks/bsml_accuracy.py null
	$(RUN) python benchmarks/endurance.py

# Run it on an idle machine. TABLES may name a directory of NAME/x.csv and NAME/y.csv.
bench: env
	$(RUN) python benchmarks/interfaces.py
	$(RUN) python benchmarks/scale.py
	$(RUN) python benchmarks/overhead.py
	$(RUN) python benchmarks/fixed_costs.py
	$(RUN) python benchmarks/scheduler_cost.py
	$(RUN) python benchmarks/quick_check.py cost
	$(RUN) python benchmarks/rrr_efficiency.py
	$(RUN) python benchmarks/regression_timing.py $(TABLES)
	$(RUN) python benchmarks/bsml_timing.py
	$(RUN) python benchmarks/bsml_efficiency.py

# Needs root, and Debian's slurmctld, slurmd, slurmdbd, slurm-client, mariadb-server, munge and
# iproute2.
WITH_SLURM := unshare -nmupf --mount-proc tests/slurm/with_slurm.sh
slurm: env
	$(RUN) $(WITH_SLURM) --accounting python tests/slurm/check_job_failures.py arrays single
	$(RUN) $(WITH_SLURM) python tests/slurm/check_job_failures.py arrays single

# For editors. The study's one definition is src/flatrank/core/config.py.
schema: env
	$(RUN) python -m flatrank.study.schema > workflow/schemas/study.schema.json

# Pins the versions of the current environment, which must have Python 3.12.
constraints: env
	{ echo "# Tested versions for Python 3.12. make constraints writes this file."; \
	$(RUN) python -m pip list --format=freeze --exclude flatrank --exclude pip \
	| sed 's/$$/; python_version == "3.12"/'; } > constraints.txt
