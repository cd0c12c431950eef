# Your cluster. null takes SLURM's default. `sinfo -o "%P %G %l"` lists partitions, GPUs and limits.
account: null
cpu_partition: null
gpu_partition: null
gpu_request: gres  # gres for --gres=gpu:1, gpus for --gpus=1, or null to use CPUs only
gpu_type: null  # such as h100
cores: 8  # the most that one job asks for
max_minutes: 1440  # the partitions' time limit
max_memory_gb: 64  # the most that one job asks for
extra: null  # more sbatch options, such as --mail-type=FAIL
