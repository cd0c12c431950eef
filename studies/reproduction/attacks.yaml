# Both attacks with all 300 steps, beside clean and benign pools of the same few utterances.
results: results/attacks
corpus:
  path: data/LibriSpeech/test-clean
  download: test-clean
  # Of 2 to 2.3 s, from 14 speakers.
  ids: [
    121-127105-0004, 1580-141084-0030, 2094-142345-0022, 2830-3980-0027,
    3575-170457-0002, 4446-2271-0007, 4507-16021-0004, 5105-28240-0020,
    5142-33396-0029, 7021-85628-0024, 7127-75947-0005, 7176-92135-0030,
    8455-210777-0032, 8555-284447-0012, 8555-284447-0016, 8555-284449-0014,
  ]
monitor: {enabled: false}
batch_seconds: 20  # a whole shard
