#!/usr/bin/env python3
"""The `seasoning` command, from a checkout."""

from seasoning.cli import main

if __name__ == "__main__":
    main()
