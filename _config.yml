title: Inference for Stochastic Differential Equations
author: The sdelab contributors
copyright: "2027"

repository:
  # Where the book is published, as https://github.com/OWNER/NAME. While this is empty, the site
  # shows no repository link and no launch button.
  url: ""
  branch: main

launch_buttons:
  notebook_interface: jupyterlab
  binderhub_url: https://mybinder.org
  # Your own hub, which needs nbgitpuller and sdelab[notebooks].
  jupyterhub_url: ""

execute:
  execute_notebooks: cache
  timeout: 600
  stderr_output: warn
  raise_on_error: true
  show_tb: true

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

latex:
  use_jupyterbook_latex: false

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx_exercise
    - sphinx_proof
    - sdelab.course.site
  recursive_update: true
  config:
    # Anything wider would make Sphinx read .venv.
    include_patterns: ["chapters/**"]
    language: en
    html_show_copyright: false
    html_context:
      default_mode: auto
    html_theme_options:
      navigation_with_keys: false
    # Prompts, and what a command prints.
    copybutton_exclude: .linenos, .gp, .go
    myst_heading_anchors: 3
    nb_merge_streams: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    exercise_style: solution_follow_exercise
    autodoc_member_order: bysource
    autodoc_typehints: none
    default_role: literal
    napoleon_use_ivar: true
    napoleon_use_param: false
    napoleon_use_rtype: false
