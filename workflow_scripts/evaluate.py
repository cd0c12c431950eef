from grids_core.stages.job import run
from grids_core.stages.monitor.evaluate import evaluate

run(evaluate)
