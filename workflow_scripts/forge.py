from grids_core.stages.job import run
from grids_core.stages.signatures.forge import forge

run(forge)
