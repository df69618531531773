executor: slurm
jobs: 200
local-cores: 1
# Each retry requests more memory and time.
retries: 3
latency-wait: 60
slurm-init-seconds-before-status-checks: 10
# The batches are submitted as job arrays. `none` submits them one by one.
slurm-array-jobs: simulate
# Your site may need these:
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
