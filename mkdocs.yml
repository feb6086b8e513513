site_name: formulasurv
theme: readthedocs
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            inherited_members: true
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - formulas.md
  - histories.md
  - families.md
  - own_family.md
  - priors.md
  - predicting.md
  - checking.md
  - data.md
  - Vignettes:
      - vignettes/leaf_discs.md
      - vignettes/beetles.md
      - vignettes/running_totals.md
      - vignettes/dose_response.md
      - vignettes/excess_zeros.md
      - vignettes/frailty.md
      - vignettes/pooling.md
      - vignettes/two_arms.md
      - vignettes/recurrent_events.md
      - vignettes/competing_risks.md
  - ecosystem.md
  - translating.md
  - performance.md
  - architecture.md
  - whitening.md
  - private_interfaces.md
  - api.md
