# What jobs need under `--sdm conda`, without a GPU. The pins are those of requirements.txt.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - av==18.1.1
      - faiss-cpu==1.16.1
      - filelock==4.7.0
      - jinja2==3.1.6
      - jiwer==4.0.0
      - matplotlib==3.11.2
      - num2words==0.5.14
      - numpy==2.4.6
      - polars==2.2.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyspellchecker==0.9.1
      - pyyaml==6.0.5
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - torch==2.14.1
      - torchaudio==2.11.1
      - tqdm==4.70.2
      - transformers==5.27.1
