# These take seconds, less than a cluster's queue, so they run where Snakemake does.


rule detect:
    """The paper's detector, cross-validated for each attack and SNR."""
    input:
        lambda wildcards: [
            study.lid(condition)
            for attack in study.detection_tasks(wildcards.model)
            for condition in (attack, *study.benign_beside(attack))
        ],
    output:
        f"{RESULTS}/detection/{{model}}/paper-{{key}}.parquet",
    log:
        f"{RESULTS}/logs/detect-{{model}}-{{key}}.log",
    localrule: True
    conda:
        environment
    shell:
        'bash "$GRIDS_LAUNCH" detect.py {log:q} {wildcards.model}'


rule summarise:
    """One condition's row of the `conditions` table."""
    input:
        lambda wildcards: study.measures(condition_of(wildcards)),
        lambda wildcards: study.measures(condition_of(wildcards).clean),
    output:
        f"{CONDITION}/summary-{{key}}.csv",
    log:
        f"{CONDITION}/logs/summarise-{{key}}.log",
    localrule: True
    conda:
        environment
    shell:
        'bash "$GRIDS_LAUNCH" summarise.py {log:q} {wildcards.condition}'


rule tables:
    """The study's tables, as CSV and Parquet."""
    input:
        [study.measures(condition) for condition in study.conditions.values()],
        [
            study.detection(model)
            for model in study.plan.sources
            if study.detection_tasks(model)
        ],
        evaluations(study),
    output:
        [
            report(str(path), category="Tables") if path.suffix == ".csv" else path
            for path in study.tables()
        ],
        study.excerpts(),
        tables_record(study),
    log:
        f"{RESULTS}/logs/tables.log",
    localrule: True
    conda:
        environment
    shell:
        'bash "$GRIDS_LAUNCH" tables.py {log:q}'


rule report:
    """One page that opens offline."""
    input:
        lambda wildcards: rules.tables.output if wants("all") else [],
        lambda wildcards: rules.experiments.output if wants("signatures") else [],
    output:
        report(f"{RESULTS}/report.html", category="Report"),
    log:
        f"{RESULTS}/logs/report.log",
    localrule: True
    conda:
        environment
    shell:
        'bash "$GRIDS_LAUNCH" report.py {log:q}'
