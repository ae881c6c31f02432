"""Scripts that anyone proposes for an issue, a model included. Only runs decide what they prove."""
