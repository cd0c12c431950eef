from grids_core.stages.job import run
from grids_core.stages.signatures.extract import extract

run(extract)
