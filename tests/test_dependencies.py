import re
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_source_imports_no_development_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    development_packages = {re.match(r"[\w-]+", line)[0] for line in extras["dev"] + extras["test"]}
    development_packages.remove(project["name"])
    imported_modules = {
        name
        for package in ("analysis", "seasoning", "stimuli", "study_app")
        for file in (ROOT / package).rglob("*.py")
        for name in re.findall(r"^ *(?:from|import) (\w+)", file.read_text("utf-8"), re.MULTILINE)
    }
    providers = packages_distributions()
    assert [
        name for name in imported_modules if development_packages & set(providers.get(name, ()))
    ] == []
