# The signature study on VoxCeleb, for the target `signatures`. Get the corpus from its authors.
# Each folder holds idNNNNN/VIDEO/NNNNN.wav or .m4a.
corpus:
  path: data/voxceleb2/dev
  max_utterances: 300000  # about 50 of each speaker; every job loads the list of them
  skip_unusable: true
perturbations: []
signatures:
  trials: data/voxceleb1/veri_test2.txt
  trial_audio: data/voxceleb1/test/wav
  attacks_per_algorithm: 20000
  max_steps: 200
  crop_seconds: 4
  epochs: 70
  sign_steps: true
