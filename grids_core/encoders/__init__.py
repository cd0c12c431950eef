"""wav2vec 2.0, WavLM and HuBERT, frozen, over batches of mixed length."""
