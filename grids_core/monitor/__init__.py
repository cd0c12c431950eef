"""Watching a recogniser without transcripts: fit, save, load and score."""

MONITOR_FILE = "monitor.safetensors"
