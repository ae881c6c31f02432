"""Issues that name a test of PyTorch's own suite: from the name to a verdict and a standalone script."""
