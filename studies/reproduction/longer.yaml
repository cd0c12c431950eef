# The faintest PGD-MSE on 16 of the paper's own utterances, to tell what their length does.
results: results/longer
corpus:
  path: data/LibriSpeech/test-clean
  download: test-clean
  # Of 5 to 5.1 s, from 16 speakers.
  ids: [
    121-127105-0001, 1580-141084-0011, 1995-1826-0018, 237-134500-0032,
    260-123286-0031, 2830-3980-0068, 3570-5695-0009, 4446-2275-0021,
    4992-23283-0010, 5142-33396-0001, 61-70968-0023, 672-122797-0069,
    6930-81414-0020, 7021-85628-0005, 7127-75947-0013, 7176-88083-0012,
  ]
perturbations: [gaussian, babble, speech, pgd-mse]
snrs: [40]
monitor: {enabled: false}
batch_seconds: 11  # two utterances
