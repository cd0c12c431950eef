"""What a study consists of, where its results lie, and what is left to do. No torch."""
