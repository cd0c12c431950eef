from grids_core.stages.detect import detect
from grids_core.stages.job import run

run(detect)
