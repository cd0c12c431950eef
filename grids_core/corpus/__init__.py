"""Finding recordings, checking them, and choosing those of a study."""
