from grids_core.stages.job import run
from grids_core.stages.signatures.victim import victim

run(victim)
