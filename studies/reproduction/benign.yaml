# Clean speech and the 15 benign conditions on the paper's 918 utterances.
results: results/benign
corpus: {path: data/LibriSpeech/test-clean, download: test-clean, min_seconds: 5, max_seconds: 10}
perturbations: [gaussian, babble, speech]
lid: {queries: 10000}
