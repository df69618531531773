from flatrank.pipeline import snakemake_process

snakemake_process.main()
