# Both attacks with all 300 steps, beside clean and benign pools of the same few utterances.
results: results/attacks
corpus: {path: data/LibriSpeech/test-clean, download: test-clean, min_seconds: 2, max_seconds: 2.3, max_utterances: 16}
monitor: {enabled: false}
batch_seconds: 20  # a whole shard
