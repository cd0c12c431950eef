# Snakemake loads this by itself, also beside --profile slurm.

# A result's name already covers its settings, inputs and code.
rerun-triggers: [mtime]
# After a crash, just run again. GRIDS holds a lock of its own, which ends with its process.
rerun-incomplete: true
nolock: true
scheduler: greedy
