# Decides whether the study continues, and lists the batches of the next scheduling round.
checkpoint plan:
    input:
        pipeline.list_previous_batches,
    output:
        f"{pipeline.invocation_directory}/plan-{{round}}.json",
    log:
        f"{pipeline.invocation_directory}/plan-{{round}}.log",
    wildcard_constraints:
        round=r"\d+",
    localrule: True
    conda:
        "../../environment.yml"
    params:
        command=lambda wildcards: pipeline.get_command("plan"),
        capacity=pipeline.get_capacity,
    shell:
        "{params.command:q} {log:q} {output:q} {wildcards.round} {params.capacity}"


# Replaces a plan whose decision needs the tests or a compiler, which a login node must not run.
checkpoint review:
    output:
        f"{pipeline.invocation_directory}/review-{{round}}.json",
    log:
        f"{pipeline.invocation_directory}/review-{{round}}.log",
    wildcard_constraints:
        round=r"\d+",
    conda:
        "../../environment.yml"
    resources:
        mem_mb=lambda wildcards, attempt: 2000 + pipeline.get_analysis_memory(wildcards, attempt),
        runtime=lambda wildcards, attempt: 30 * attempt,
    params:
        command=lambda wildcards: pipeline.get_command("review"),
        capacity=pipeline.get_capacity,
    shell:
        "{params.command:q} {log:q} {output:q} {wildcards.round} {params.capacity}"
