site_name: pacsquared
site_description: A predictive distribution for every row
site_dir: build/site
use_directory_urls: false
strict: true
hooks: [docs/site/hooks.py]
exclude_docs: |
  site/*.py
  __pycache__/
not_in_nav: examples/*
watch: [src, examples, CHANGELOG.md]
extra_css: [site/style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home:
      - index.md
      - choosing.md
      - changelog.md
  - Tutorials:
      - tutorials/pricing.md
      - tutorials/stock.md
      - tutorials/wrong-model.md
      - tutorials/pytorch-backbone.md
      - gallery.md
  - Guides:
      - Tables:
          - tables.md
          - command-line.md
          - targets.md
          - forecasting.md
          - base.md
          - monotone.md
          - text.md
          - coverage.md
          - large-tables.md
          - distributions.md
          - unfamiliar-rows.md
          - serving.md
      - Your own model:
          - numpyro.md
          - pymc.md
          - pytorch.md
          - engine.md
          - equinox-flax.md
          - extending.md
      - Judging a model:
          - evaluating.md
          - plots.md
          - explaining.md
          - diagnosis.md
          - combining.md
          - certificates.md
  - The method:
      - method.md
      - paper.md
      - benchmarks.md
      - forecast-benchmark.md
      - bayesian-benchmark.md
      - performance.md
  - Reference:
      - Python:
          - reference/estimators.md
          - reference/distributions.md
          - reference/objectives.md
          - reference/engine.md
          - reference/likelihoods.md
          - reference/analysis.md
          - reference/integrations.md
          - reference/plots.md
          - reference/bounds.md
          - reference/extending.md
      - reference/commands.md
      - files.md
      - model-files.md

theme:
  name: material
  font: false
  icon:
    logo: material/chart-bell-curve
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
  palette:
    primary: blue grey

markdown_extensions:
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  # Anchors are spelt as on GitHub, so that a link works in both places.
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/site/docstrings.py]
            docstring_section_style: list
            docstring_options: { warnings: false, returns_multiple_items: false }
            filters: ["!^_", "!^tree_(un)?flatten$"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            line_length: 80
