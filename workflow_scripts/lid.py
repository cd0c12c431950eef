from grids_core.stages.job import run
from grids_core.stages.lid import lid

run(lid)
