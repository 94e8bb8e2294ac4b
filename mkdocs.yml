site_name: mcflearn
site_description: Linear models for text, counts and data with holes
site_dir: build/site
strict: true
# The built site opens from a folder, without a server.
use_directory_urls: false

theme:
  name: material
  font: false # The site fetches nothing.
  features: [navigation.sections, navigation.footer, content.code.copy]

hooks: [scripts/site_pages.py]

not_in_nav: licence.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Parameters that share an entry, and attributes without a type, are valid numpydoc.
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            extensions: [scripts/site_docstrings.py]
            filters: ["!^_", "!^coin_cgf$"]
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true

nav:
  - Home: index.md
  - Getting started:
      - tutorial.md
      - switching.md
      - choosing.md
  - Kinds of data:
      - text.md
      - encoder.md
      - tags.md
      - tables.md
      - images.md
      - missing-features.md
      - domain-shift.md
      - large-data.md
  - Using a model:
      - decisions.md
      - command-line.md
      - input.md
      - model-file.md
      - limits.md
  - Reference:
      - api.md
      - vectorizer.md
      - reference/linear_model.md
      - reference/text.md
      - reference/tables.md
      - reference/image.md
      - reference/inspection.md
      - reference/noise.md
      - reference/model-files.md
  - Evidence:
      - method.md
      - benchmarks.md
      - experiments.md
      - data.md
  - Development:
      - adding-a-noise.md
      - architecture.md
      - contributing.md
      - changelog.md
