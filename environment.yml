# The conda route to the same kit:
#   conda env create -f environment.yml && conda activate gpulab && gpulab lab
# With an NVIDIA GPU, `gpulab doctor` then prints the command that adds the packages for its driver.
name: gpulab
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.15
  - anywidget>=0.9
  - click>=8.2
  - ipykernel>=6.17.1
  - ipython>=7.34
  - ipywidgets>=7.7.1,!=7.7.2,!=7.7.3,!=7.7.4,!=7.7.5,!=7.8.*,!=8.0.*
  - jupyterlab>=4.2
  - numba>=0.61
  - numpy>=2.0,<2.5  # numba-cuda cannot compile under 2.5
  - packaging>=23.2
  - plotly>=5.24.1
  - psutil>=5.9.5
  - scipy>=1.14
  - tqdm>=4.66
  # More formats, clusters, grading, and the tests
  - astropy-base>=7.0
  - h5py>=3.11
  - pysoundfile>=0.13
  - zarr>=3.0
  - distributed>=2025.1
  - nbgrader>=0.9.5
  - hypothesis
  - nbval
  - pytest
  - pytest-timeout
  - pytest-xdist
  - pip
  - pip:
      - playwright
      - sigmf
      - --editable .[cuda-c]
