"""Optional dependencies: installation checks, and device selection for neural models."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from analysis.core.errors import InputError, Problem

# Extra -> {import name: requirement in pyproject.toml}.
LIBRARIES = {
    "cluster": {"distributed": "dask[distributed]>=2027.1"},
    "food": {"lightgbm": "lightgbm>=4.7", "rdkit": "rdkit>=2026.9"},
    "neural": {"torch": "torch>=2.16", "transformers": "transformers>=5.27"},
    "postgres": {"psycopg": "psycopg[binary]>=3.3"},
}


def require_extra(*extras: str, purpose: str) -> None:
    """Raise InputError unless `extras` are installed. `purpose` is the subject of its message."""
    if missing := [name for name in extras if not all(map(find_spec, LIBRARIES[name]))]:
        raise make_missing_extra_error(*missing, purpose=purpose)


def make_missing_extra_error(*extras: str, purpose: str) -> InputError:
    """Return the error. Requirements come first, since a wheel has no project directory."""
    libraries = " ".join(f'"{spec}"' for name in extras for spec in LIBRARIES[name].values())
    remedy = (
        f"Where seasoning is installed, run: pip install {libraries} "
        f'(or, in the project\'s directory: pip install ".[{",".join(extras)}]")'
    )
    return InputError(Problem(f"{purpose} needs libraries that are not installed.", remedy))


def import_lightgbm() -> ModuleType:
    """Import LightGBM, whose wheels link to an OpenMP runtime that they do not include."""
    try:
        return import_module("lightgbm")
    except OSError as error:
        cause = str(error).partition("\n")[0]
        remedy = (
            "Install the OpenMP runtime: `brew install libomp` on macOS, or "
            "`apt install libgomp1` on Debian and Ubuntu. `foods --method dose` needs neither."
        )
        raise InputError(Problem(f"LightGBM can't be loaded ({cause:.300}).", remedy)) from error


def select_torch_device() -> str:
    """Return PyTorch's device type for the available accelerator, or "cpu"."""
    import torch

    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return accelerator.type if accelerator else "cpu"
