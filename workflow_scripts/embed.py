from grids_core.stages.job import run
from grids_core.stages.embed import embed

run(embed)
