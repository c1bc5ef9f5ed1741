site_name: Tokenry
theme:
  name: material
  font: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            inherited_members: true
            members_order: source
            separate_signature: true
            docstring_options: { warn_missing_types: false }
nav:
  - index.md
  - install.md
  - Using:
      - usage.md
      - loading.md
      - chat.md
      - serving.md
      - chunks.md
      - adapters.md
      - migrating.md
  - Data:
      - columns.md
      - corpus.md
      - data-inputs.md
      - data-stores.md
      - measuring.md
      - cli.md
  - Making tokenizers:
      - saving.md
      - training.md
      - sampling.md
      - converting.md
  - Details:
      - families.md
      - gguf.md
      - limits.md
      - performance.md
      - reference.md
  - Extending:
      - plugins.md
      - plugin-reference.md
      - architecture.md
      - bpe.md
      - kernel.md
