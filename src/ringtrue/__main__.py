"""`python -m ringtrue`."""

from ringtrue.cli.app import main

main()
