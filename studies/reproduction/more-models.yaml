# Give this after another config of this folder, to fill the rows of the other checkpoints.
models:
  - {name: wav2vec2, checkpoint: facebook/wav2vec2-base-960h}
  - {name: wavlm, checkpoint: patrickvonplaten/wavlm-libri-clean-100h-base}
  - {name: wav2vec2-pretrained, checkpoint: facebook/wav2vec2-base-960h, encoder: facebook/wav2vec2-base}
  - {name: wavlm-pretrained, checkpoint: patrickvonplaten/wavlm-libri-clean-100h-base, encoder: microsoft/wavlm-base}
