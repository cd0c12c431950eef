WORK = f"{RESULTS}/detection/{{model}}"


rule banks:
    """Clean frames of each fold's speakers, for LID among reference frames."""
    output:
        f"{WORK}/banks-{{key}}.safetensors",
    log:
        f"{WORK}/logs/banks-{{key}}.log",
    benchmark:
        f"{WORK}/benchmarks/banks-{{key}}.tsv"
    conda:
        environment
    threads: threads_of("banks")
    resources:
        **resources_of("banks"),
    shell:
        'bash "$GRIDS_LAUNCH" banks.py {log:q} {wildcards.model}'


rule describe:
    """One condition's utterances as the monitor and its rivals see them."""
    input:
        lambda wildcards: each_shard(study.audio, condition_of(wildcards)),
        lambda wildcards: MONITORS[condition_of(wildcards).model].banks(),
    output:
        f"{CONDITION}/examples-{{key}}.safetensors",
    log:
        f"{CONDITION}/logs/describe-{{key}}.log",
    benchmark:
        f"{CONDITION}/benchmarks/describe-{{key}}.tsv"
    conda:
        environment
    threads: threads_of("describe")
    resources:
        **resources_of("describe"),
    shell:
        'bash "$GRIDS_LAUNCH" describe.py {log:q} {wildcards.condition}'


rule vary:
    """The same for benign speech through noises, rooms, codecs and other channels."""
    input:
        lambda wildcards: MONITORS[wildcards.model].banks(),
    output:
        f"{WORK}/channels/{{shard}}-{{key}}.safetensors",
    log:
        f"{WORK}/logs/vary-{{shard}}-{{key}}.log",
    benchmark:
        f"{WORK}/benchmarks/vary-{{shard}}-{{key}}.tsv"
    conda:
        environment
    threads: threads_of("vary")
    resources:
        **resources_of("vary"),
    shell:
        'bash "$GRIDS_LAUNCH" vary.py {log:q} {wildcards.model} {wildcards.shard}'


for model, monitoring in MONITORS.items():

    rule:
        name:
            f"monitor_{model}"
        input:
            monitoring.examples(),
        output:
            monitoring.monitor(),
            monitoring.record(),
        log:
            f"{monitoring.work}/logs/monitor.log",
        conda:
            environment
        threads: threads_of("fit", model=model)
        resources:
            **resources_of("fit", model=model),
        params:
            model=model,
        shell:
            'bash "$GRIDS_LAUNCH" monitor.py {log:q} {params.model}'


rule evaluate:
    """The monitor and its rivals, on speakers, attacks and channels that they were not fitted on."""
    input:
        lambda wildcards: MONITORS[wildcards.model].examples(),
        lambda wildcards: map(study.lid, MONITORS[wildcards.model].conditions),
    output:
        f"{WORK}/detectors-{{key}}.parquet",
        f"{WORK}/tests-{{key}}.parquet",
    log:
        f"{WORK}/logs/evaluate-{{key}}.log",
    benchmark:
        f"{WORK}/benchmarks/evaluate-{{key}}.tsv"
    conda:
        environment
    threads: threads_of("evaluate")
    resources:
        **resources_of("evaluate"),
    shell:
        'bash "$GRIDS_LAUNCH" evaluate.py {log:q} {wildcards.model}'
