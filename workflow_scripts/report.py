from grids_core.report.page import write_report
from grids_core.stages.job import run

run(lambda study: write_report(study.results))
