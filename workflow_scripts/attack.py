from grids_core.stages.attack import attack
from grids_core.stages.job import run

run(attack)
