EMBEDDINGS = f"{CONDITION}/embeddings/{{shard}}-{{key}}.npy"


rule embed:
    """Hidden states and transcripts, in float32."""
    input:
        lambda wildcards: study.audio(condition_of(wildcards), wildcards.shard),
        turn_to_embed,
    output:
        EMBEDDINGS if study.config.keep_embeddings else temp(EMBEDDINGS),
        f"{CONDITION}/transcripts/{{shard}}-{{key}}.parquet",
    log:
        f"{CONDITION}/logs/embed-{{shard}}-{{key}}.log",
    benchmark:
        f"{CONDITION}/benchmarks/embed-{{shard}}-{{key}}.tsv"
    conda:
        environment
    threads: threads_of("embed")
    resources:
        **resources_of("embed"),
    shell:
        'bash "$GRIDS_LAUNCH" embed.py {log:q} {wildcards.condition} {wildcards.shard}'


rule lid:
    """Each layer's LID, for every k, among all frames of the condition; and its global measures."""
    input:
        lambda wildcards: each_shard(study.embeddings, condition_of(wildcards)),
        lambda wildcards: each_shard(study.transcripts, condition_of(wildcards)),
    output:
        f"{CONDITION}/lid-{{key}}.parquet",
        f"{CONDITION}/sketch-{{key}}.safetensors",
    log:
        f"{CONDITION}/logs/lid-{{key}}.log",
    benchmark:
        f"{CONDITION}/benchmarks/lid-{{key}}.tsv"
    conda:
        environment
    threads: threads_of("lid")
    resources:
        **resources_of("lid"),
    shell:
        'bash "$GRIDS_LAUNCH" lid.py {log:q} {wildcards.condition}'


rule wer:
    """Each utterance's word errors."""
    input:
        lambda wildcards: each_shard(study.transcripts, condition_of(wildcards)),
        lambda wildcards: each_shard(study.transcripts, condition_of(wildcards).clean),
    output:
        f"{CONDITION}/wer-{{key}}.parquet",
    log:
        f"{CONDITION}/logs/wer-{{key}}.log",
    localrule: True
    conda:
        environment
    shell:
        'bash "$GRIDS_LAUNCH" wer.py {log:q} {wildcards.condition}'
