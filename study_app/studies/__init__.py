"""Loading, reloading and the lifecycle of studies."""

from pathlib import Path

STARTER_DIRECTORY = Path(__file__).parent / "starter"
