# Applies to every run, and overrides --profile: keep cores, jobs and resources out of it.

# The default scheduler solves an integer program, which takes seconds with thousands of jobs.
scheduler: greedy
# Snakemake's lock survives a kill. flatrank locks the results directory itself.
nolock: true
# Files are written atomically, and the config hash decides what is stale.
ignore-incomplete: true
rerun-triggers: mtime
quiet: [rules, progress, host]
