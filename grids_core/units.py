"""The sample rate that everything runs at, and the limits on a recording's length."""

SAMPLE_RATE = 16_000
MIN_SAMPLES = 400  # the receptive field of one frame
MAX_SECONDS = 300  # attention grows with the square of the length
FRAME_SAMPLES = 320
CPU_BATCH_SECONDS = 16  # enough frames for the matrix products' full rate


def frame_count(samples: int) -> int:
    """Frames that the standard convolution stack makes; a loaded model knows its own count."""
    return (samples - MIN_SAMPLES) // FRAME_SAMPLES + 1
