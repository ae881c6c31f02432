"""A job in, a run out: environments that are ready, the run cache, and placement on Ray and GPUs."""
