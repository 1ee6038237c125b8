site_name: maskwright
site_dir: target/site
theme: readthedocs
nav:
  - index.md
  - tutorial.md
  - Grammars: [json-schema.md, notations.md, languages.md, composition.md, tools.md, structural-tags.md]
  - Running a model: [models.md, programs.md, chat.md, served-models.md, command-line.md]
  - In a host: [hosts.md, serving.md, matcher.md, masks.md]
  - Figures: [quality.md, performance.md, limits.md]
  - migrating.md
  - upgrading.md
  - reference.md
  - architecture.md
validation:
  links:
    # Pages also link to examples and tests, outside the site. tests/test_manual.py checks every link.
    not_found: info
    anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [scripts/native_docstrings.py]
            show_root_heading: true
            show_source: false
            separate_signature: false
