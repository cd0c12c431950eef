from grids_core.stages.job import run
from grids_core.stages.perturb import perturb

run(perturb)
