usage:
  mandatory-flags:
    desc: Give the study to run. Without one, the bundled study in config/config.yaml runs.
    flags: --configfile STUDY.yaml
  software-stack-deployment:
    conda: false
  report: true
