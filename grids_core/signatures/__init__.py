"""Naming an attack: the victims, the signature extractors, and the experiments on them."""

MODEL_FILE = "signatures.safetensors"
