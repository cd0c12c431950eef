from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/requests.smk"
include: "rules/audio.smk"
include: "rules/measure.smk"
include: "rules/monitor.smk"
include: "rules/signatures.smk"
include: "rules/summaries.smk"


rule all:
    """Every condition, the monitors, the tables and the report."""
    default_target: True
    input:
        [results_of(condition) for condition in study.conditions.values()],
        [(each.monitor(), each.record()) for each in MONITORS.values()],
        rules.tables.output,
        rules.report.output,


rule signatures:
    """The attack-signature study, and the report."""
    input:
        rules.experiments.output,
        rules.report.output,


# Each condition's folder is a target too, typed with or without its last slash.
for target, condition in TARGETS.items():

    rule:
        name:
            target
        input:
            results_of(condition),
            study.summary(condition),


onstart:
    begin_run()


onsuccess:
    launch.end(study)
