from grids_core.stages.job import run
from grids_core.stages.attack import attack

run(attack)
