from grids_core.stages.job import run
from grids_core.stages.signatures.forge import forge_on_recogniser

run(forge_on_recogniser)
