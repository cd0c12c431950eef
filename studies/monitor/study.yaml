# The study behind the figures in docs/monitor.md: about 3.5 hours of one CPU core.
results: results/monitor-study
corpus: {path: data/LibriSpeech/test-clean, download: test-clean, min_seconds: 2.65, max_seconds: 3.1, max_utterances: 32}
perturbations: [gaussian, babble, speech, pgd-mse, pgd-ctc, pgd-linf, pgd-target]
pgd: {steps: 8, eta: 0.08}
monitor:
  channels: 5
  corpus: {path: data/LibriSpeech/test-clean, min_seconds: 5.65, max_seconds: 7.2, max_utterances: 170}
