from grids_core.stages.job import run
from grids_core.stages.monitor.examples import banks

run(banks)
