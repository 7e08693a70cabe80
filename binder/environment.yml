name: flyte-nb
channels:
  - conda-forge
dependencies:
  - python=3.12
  - jupyterlab>=4.4.10
  - nodejs=22
  - pip
