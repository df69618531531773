# For a scheduler with no plugin of its own. These commands are PBS Pro's: copy the directory and
# change them for yours.
executor: cluster-generic
# It gets the job script, and must print the job's id.
cluster-generic-submit-cmd: >-
  qsub -V -l walltime=$(({resources.runtime} * 60))
  -l select=1:ncpus={threads}:mem={resources.mem_mb}mb$(
  test {resources.gpu} = 0 || echo :ngpus={resources.gpu})
# It gets the job's id, and must print running, success or failed. A job that the scheduler has
# forgotten gets `success`, after which Snakemake retries it if its output is missing. `qstat -x`
# works only where PBS keeps a job history.
cluster-generic-status-cmd: >-
  print_status() {
  case "$(qstat -f "$1" 2>&1 || qstat -f -x "$1" 2>&1)" in
  *"job_state = F"*"Exit_status = 0"*) echo success;;
  *"job_state = F"*) echo failed;;
  *"Unknown Job"* | *"Job has finished"*) echo success;;
  *) echo running;;
  esac; }; print_status
cluster-generic-cancel-cmd: qdel
default-resources:
  gpu: 0
jobs: 200
local-cores: 1
# Each retry requests more memory and time.
retries: 3
latency-wait: 60
