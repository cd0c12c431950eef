# The signature study at the largest scale that two CPU cores finish in two hours.
results: results/signatures-study
corpus: {path: data/LibriSpeech/test-clean, download: test-clean, min_seconds: 2, max_seconds: 10}
perturbations: []
signatures: {attacks_per_algorithm: 250, max_steps: 10, crop_seconds: 0.75, epochs: 40}
