# A study of 60 utterances with so little work that the workflow's own time shows.
results: results/overhead
corpus: {path: data/LibriSpeech/test-clean, download: test-clean, min_seconds: 5, max_seconds: 10, max_utterances: 60}
perturbations: [gaussian, pgd-ctc]
snrs: [10]
pgd: {steps: 2}
monitor: {enabled: false}
