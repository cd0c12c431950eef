from grids_core.stages.job import run
from grids_core.stages.detect import detect

run(detect)
