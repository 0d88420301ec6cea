site_name: fastsim
theme: readthedocs
strict: true
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false }
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
nav:
  - index.md
  - search.md
  - detect.md
  - delay.md
  - sync.md
  - aligned.md
  - collections.md
  - dtw.md
  - elastic.md
  - motifs.md
  - matrix-profile.md
  - large-data.md
  - command-line.md
  - inputs.md
  - files.md
  - text-tables.md
  - plots.md
  - measures.md
  - own-measures.md
  - coming-from.md
  - limits.md
  - performance.md
  - benchmarks.md
  - architecture.md
  - api.md
