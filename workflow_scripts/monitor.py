from grids_core.stages.job import run
from grids_core.stages.monitor.fit import monitor

run(monitor)
