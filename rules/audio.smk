# These rules have no inputs on purpose. An output's key covers the recordings and the model, so no
# file's date can make Snakemake delete a finished attack.


rule perturb:
    """Clean speech, speech with noise, or a user's processed audio."""
    output:
        f"{CONDITION}/audio/{{shard}}-{{key}}.parquet",
    log:
        f"{CONDITION}/logs/perturb-{{shard}}-{{key}}.log",
    benchmark:
        f"{CONDITION}/benchmarks/perturb-{{shard}}-{{key}}.tsv"
    wildcard_constraints:
        condition=conditions_made(by_gradient=False),
    conda:
        environment
    resources:
        **resources_of("perturb"),
    shell:
        'bash "$GRIDS_LAUNCH" perturb.py {log:q} {wildcards.condition} {wildcards.shard}'


rule attack:
    """Speech under a gradient attack."""
    output:
        f"{CONDITION}/audio/{{shard}}-{{key}}.parquet",
    log:
        f"{CONDITION}/logs/attack-{{shard}}-{{key}}.log",
    benchmark:
        f"{CONDITION}/benchmarks/attack-{{shard}}-{{key}}.tsv"
    wildcard_constraints:
        condition=conditions_made(by_gradient=True),
    conda:
        environment
    threads: threads_of("attack")
    resources:
        **resources_of("attack"),
    shell:
        'bash "$GRIDS_LAUNCH" attack.py {log:q} {wildcards.condition} {wildcards.shard}'
