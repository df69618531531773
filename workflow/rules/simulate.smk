rule compile:
    output:
        touch(f"{pipeline.invocation_directory}/compiled-{{config_hash}}"),
    log:
        f"{pipeline.results_directory}/logs/{{config_hash}}/compile.log",
    wildcard_constraints:
        config_hash="[0-9a-f]+",
    conda:
        "../../environment.yml"
    resources:
        mem_mb=lambda wildcards, attempt: 4000 * attempt,
        runtime=lambda wildcards, attempt: 20 * attempt,
    params:
        command=lambda wildcards: pipeline.get_command("compile"),
    shell:
        "{params.command:q} {log:q} {wildcards.config_hash}"


# For each index of a batch: draw from the prior, simulate data, fit, thin and rank.
rule simulate:
    input:
        pipeline.list_compile_markers,
    output:
        f"{pipeline.results_directory}/batches/{{config_hash}}/{{first}}-{{last}}.parquet",
    log:
        f"{pipeline.results_directory}/logs/{{config_hash}}/{{first}}-{{last}}.log",
    wildcard_constraints:
        config_hash="[0-9a-f]+",
        first=r"\d+",
        last=r"\d+",
    conda:
        "../../environment.yml"
    threads: pipeline.thread_count
    resources:
        **pipeline.gpu_resources,
        mem_mb=pipeline.get_batch_memory,
        runtime=pipeline.get_batch_runtime,
    params:
        command=lambda wildcards: pipeline.get_command("simulate"),
        plan=pipeline.get_plan_path,
    shell:
        "{params.command:q} {log:q} {wildcards.config_hash} {params.plan:q}"
        " {wildcards.first} {wildcards.last}"
