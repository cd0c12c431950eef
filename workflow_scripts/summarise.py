from grids_core.stages.job import run
from grids_core.stages.tables import summarise

run(summarise)
