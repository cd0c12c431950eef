# The demo: twelve short sentences of synthetic speech, and a brief attack with large steps.
# It is read only when no other config is given. `grids init` writes one to start from.
corpus:
  path: demo/speech/manifest.csv
models:
  - name: wav2vec2
    checkpoint: facebook/wav2vec2-base-960h
perturbations: [gaussian, babble, speech, pgd-mse, pgd-ctc]
snrs: [10, 30]
pgd: {steps: 3, eta: 0.17}
signatures: {attacks_per_algorithm: 8, max_steps: 4, crop_seconds: 1, epochs: 4}
