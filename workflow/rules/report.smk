# A `models` study has no ranks, so its figures show the model probabilities.
overview_figure = "reliability" if pipeline.is_model_set else "ecdf"
histogram_caption = "probabilities" if pipeline.is_model_set else "histograms"
figure_category = "Model probabilities" if pipeline.is_model_set else "Ranks"


# Aggregates the batches, reaches the verdict, and draws the figures and the page.
rule report:
    input:
        lambda wildcards: pipeline.get_final_plan(checkpoints.plan, checkpoints.review),
    output:
        report(
            f"{pipeline.results_directory}/report.html",
            caption="../report/page.rst",
            category="Verdict",
        ),
        report(
            f"{pipeline.results_directory}/quantities.csv",
            caption="../report/quantities.rst",
            category="Verdict",
        ),
        report(
            f"{pipeline.results_directory}/figures/histograms.png",
            caption=f"../report/{histogram_caption}.rst",
            category=figure_category,
        ),
        report(
            f"{pipeline.results_directory}/figures/{overview_figure}.png",
            caption=f"../report/{overview_figure}.rst",
            category=figure_category,
        ),
        f"{pipeline.results_directory}/summary.json",
        f"{pipeline.results_directory}/ranks.parquet",
        f"{pipeline.results_directory}/simulations.csv",
    log:
        f"{pipeline.results_directory}/logs/report.log",
    conda:
        "../../environment.yml"
    threads: 2
    resources:
        mem_mb=pipeline.get_analysis_memory,
        runtime=lambda wildcards, attempt: 30 * attempt,
    params:
        command=lambda wildcards: pipeline.get_command("report"),
    shell:
        "{params.command:q} {log:q} {threads}"
