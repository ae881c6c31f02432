"""Reduces a PyTorch script for as long as an oracle accepts it. `minimize.reducer.reduce` is the way in."""
