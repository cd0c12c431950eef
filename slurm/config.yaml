# The profile of `snakemake --profile slurm`. What differs between clusters is in site.yaml.
executor: slurm
jobs: 64
local-cores: 2
retries: 2
keep-going: true
latency-wait: 60
slurm-no-account: true  # unless site.yaml names one
slurm-status-command: squeue  # sacct needs an accounting database
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
