SIGNATURES = signing.work.as_posix()


rule victim:
    """The speaker model that is attacked."""
    output:
        f"{SIGNATURES}/victim-{{key}}.safetensors",
    log:
        f"{SIGNATURES}/logs/victim-{{key}}.log",
    benchmark:
        f"{SIGNATURES}/benchmarks/victim-{{key}}.tsv"
    conda:
        environment
    threads: threads_of("victim")
    resources:
        **resources_of("victim"),
    shell:
        'bash "$GRIDS_LAUNCH" victim.py {log:q}'


rule forge:
    """One algorithm's successful attacks on the speaker model."""
    input:
        ancient(str(signing.victim())),
    output:
        f"{SIGNATURES}/speaker/{{algorithm}}/{{part}}-{{key}}.parquet",
    log:
        f"{SIGNATURES}/logs/forge-{{algorithm}}-{{part}}-{{key}}.log",
    benchmark:
        f"{SIGNATURES}/benchmarks/forge-{{algorithm}}-{{part}}-{{key}}.tsv"
    conda:
        environment
    threads: threads_of("forge")
    resources:
        **resources_of("forge"),
    shell:
        'bash "$GRIDS_LAUNCH" forge.py {log:q} {wildcards.algorithm} {wildcards.part}'


rule forge_on_recogniser:
    """One algorithm's attacks on the recogniser, at five bounds."""
    output:
        f"{SIGNATURES}/recogniser/{{algorithm}}-{{key}}.parquet",
    log:
        f"{SIGNATURES}/logs/forge_on_recogniser-{{algorithm}}-{{key}}.log",
    benchmark:
        f"{SIGNATURES}/benchmarks/forge_on_recogniser-{{algorithm}}-{{key}}.tsv"
    conda:
        environment
    threads: threads_of("forge_on_recogniser")
    resources:
        **resources_of("forge_on_recogniser"),
    shell:
        'bash "$GRIDS_LAUNCH" forge_on_recogniser.py {log:q} {wildcards.algorithm}'


rule extract:
    """One signature extractor, and every example's signature."""
    input:
        lambda wildcards: signing.examples(),
    output:
        f"{SIGNATURES}/extractors/{{system}}-{{task}}-{{on}}-{{key}}.safetensors",
    log:
        f"{SIGNATURES}/logs/extract-{{system}}-{{task}}-{{on}}-{{key}}.log",
    benchmark:
        f"{SIGNATURES}/benchmarks/extract-{{system}}-{{task}}-{{on}}-{{key}}.tsv"
    conda:
        environment
    threads: threads_of("extract")
    resources:
        **resources_of("extract"),
    shell:
        'bash "$GRIDS_LAUNCH" extract.py {log:q} {wildcards.system} {wildcards.task} {wildcards.on}'


rule experiments:
    """The signature tables, and the model for `grids scan --signatures`."""
    input:
        signing.victim(),
        signing.examples(),
        [signing.extractor(*each) for each in EXTRACTORS],
    output:
        signing.tables(),
        signing.model(),
        signing.record(),
    log:
        f"{SIGNATURES}/logs/experiments.log",
    conda:
        environment
    resources:
        **resources_of("experiments"),
    shell:
        'bash "$GRIDS_LAUNCH" experiments.py {log:q}'
