# launch.sh SCRIPT LOG ARGUMENTS...: run one of the scripts here, and show and log its output.
set -euo pipefail

export PYTHONPATH=$GRIDS_IMPORT_PATH${PYTHONPATH:+:$PYTHONPATH}
export POLARS_MAX_THREADS=$OMP_NUM_THREADS  # Snakemake sets this to the job's threads
# Keep freed memory for the next step, which would otherwise pay for each of its pages again.
export MALLOC_MMAP_THRESHOLD_=$((2 ** 29)) MALLOC_TRIM_THRESHOLD_=$((2 ** 30))

"$GRIDS_PYTHON" "$(dirname "$0")/$1" "${@:3}" 2>&1 | tee "$2"
