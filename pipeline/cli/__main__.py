"""`python -m pipeline.cli` is the `torchscrub` command."""

from pipeline.cli.main import main

main()
