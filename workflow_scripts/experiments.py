from grids_core.stages.job import run
from grids_core.stages.signatures.experiments import experiments

run(experiments)
