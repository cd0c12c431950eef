# The whole grid of the GRIDS paper: 2 models, 5 perturbations, 5 SNRs, 918 utterances.
corpus:
  path: data/LibriSpeech/test-clean  # downloaded (346 MB) if it is not there
  download: test-clean
  min_seconds: 5
  max_seconds: 10
models:
  - name: wav2vec2
    checkpoint: facebook/wav2vec2-base-960h
  - name: wavlm
    checkpoint: patrickvonplaten/wavlm-libri-clean-100h-base
perturbations: [gaussian, babble, speech, pgd-mse, pgd-ctc]
snrs: [0, 10, 20, 30, 40]
babble: {path: null}  # the paper used NOIZEUS's babble; name its folder here if you have it
pgd: {steps: 300, eta: 0.01}
lid: {k: [10, 20, 50, 100, 200], queries: null}
