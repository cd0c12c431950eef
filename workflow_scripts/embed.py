from grids_core.stages.embed import embed
from grids_core.stages.job import run

run(embed)
