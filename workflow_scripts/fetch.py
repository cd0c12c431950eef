from grids_core.stages.fetch import fetch
from grids_core.stages.job import run

run(fetch)
