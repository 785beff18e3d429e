"""The entry point that installed systemd units and shell aliases run."""

import runpy

if __name__ == "__main__":
    runpy.run_module("seasoning", run_name="__main__")
