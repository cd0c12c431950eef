from grids_core.stages.job import run
from grids_core.stages.wer import wer

run(wer)
