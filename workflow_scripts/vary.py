from grids_core.stages.job import run
from grids_core.stages.monitor.examples import vary

run(vary)
