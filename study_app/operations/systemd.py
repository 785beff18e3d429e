"""The systemd service: its unit file, environment file and user."""

import getpass
import re
import shlex
import stat
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from jinja2 import Environment, PackageLoader, StrictUndefined

from analysis.core.errors import InputError, Problem
from study_app.settings import SiteSettings

# Renders the unit file, the Caddyfile and their installation steps.
TEMPLATES = Environment(
    loader=PackageLoader("study_app.operations"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters["quote"] = lambda value: shlex.quote(str(value))
SERVICE_USER = "seasoning"
PACKAGE_PARENT = Path(__file__).resolve().parents[2]
TMP_DIRECTORIES = (Path("/tmp"), Path("/var/tmp"))


@dataclass(frozen=True)
class SystemdService:
    settings: SiteSettings
    port: int
    worker_count: int
    python_executable: Path = Path(sys.executable)

    @property
    def sqlite_file(self) -> Path | None:
        url_match = re.match(r"sqlite[^:]*:///([^?]+)", self.settings.database_url)
        return (self.settings.instance / unquote(url_match[1])).resolve() if url_match else None

    @property
    def data_directories(self) -> list[Path]:
        """The instance directory, and the directory of an SQLite file outside it."""
        instance, file = self.settings.instance, self.sqlite_file
        return [instance, file.parent] if file and instance not in file.parents else [instance]

    @property
    def program_paths(self) -> list[Path]:
        python = self.python_executable
        return [python.parents[1], python.resolve().parents[1], PACKAGE_PARENT]

    @property
    def owner(self) -> str:
        """The owner of the instance directory, or the current user if it does not exist."""
        if not self.settings.instance.exists():
            return getpass.getuser()
        try:
            return self.settings.instance.owner()
        except KeyError:
            return str(self.settings.instance.stat().st_uid)

    @property
    def user(self) -> str:
        return SERVICE_USER if self.owner == "root" else self.owner

    def list_missing_permissions(self) -> dict[Path, str]:
        """Map each directory to the ACL permissions that a user other than its owner needs."""
        paths = [*self.program_paths, *self.data_directories]
        parents = sorted({parent for path in paths for parent in path.parents if parent.exists()})
        permissions = {path: "x" for path in parents if not path.stat().st_mode & stat.S_IXOTH}
        permissions |= {p: "rX" for p in self.program_paths if p.stat().st_mode & 0o5 != 0o5}
        # The directory of an external SQLite file may hold other files, so it keeps its owner.
        return permissions | dict.fromkeys(self.data_directories[1:], "rwx")

    @property
    def environment_file_text(self) -> str | None:
        """The environment file's text, or None if the database is the instance's default."""
        url = self.settings.database_url
        if self.sqlite_file == self.settings.instance / "seasoning.db":
            return None
        if not url.isprintable():
            message = "The URL contains an unprintable character."
            raise InputError(Problem(message, "Remove it.", "DATABASE_URL"))
        return 'DATABASE_URL="' + re.sub(r'[\\"$`]', r"\\\g<0>", url) + '"\n'

    @property
    def cli_command(self) -> str:
        """The shell command that runs `seasoning` as the service's user."""
        options = ["--preserve-env=DATABASE_URL"] if self.environment_file_text else []
        variables = [f"SEASONING_INSTANCE={self.settings.instance}", f"PYTHONPATH={PACKAGE_PARENT}"]
        program = [str(self.python_executable), "-m", "study_app"]
        return shlex.join(["sudo", "-u", self.user, *options, "env", *variables, *program])

    @property
    def unit_file_text(self) -> str:
        cache_directory = self.settings.instance / "cache"
        environment = {
            "SEASONING_INSTANCE": self.settings.instance,
            "SEASONING_PUBLIC_URL": self.settings.public_url,
            "PYTHONPATH": PACKAGE_PARENT,
            "PYTHONUTF8": 1,
            # The analysis libraries write caches, and the home directory is read-only.
            "XDG_CACHE_HOME": cache_directory,
            "MPLCONFIGDIR": cache_directory / "matplotlib",
            "NUMBA_CACHE_DIR": cache_directory / "numba",
        }
        paths = [*self.data_directories, *self.program_paths]
        uses_tmp = any(path.is_relative_to(root) for path in paths for root in TMP_DIRECTORIES)
        writable_paths = [*self.data_directories, *(TMP_DIRECTORIES if uses_tmp else ())]
        python = _quote_word(str(self.python_executable))
        # systemd accepts these characters in an argument, but not in the executable's path.
        if re.search(r"[\\'$]", python):
            python = f"/usr/bin/env {python.replace('$', '$$')}"
        return TEMPLATES.get_template("seasoning.service.jinja").render(
            service=self,
            environment=[_quote_word(f"{name}={value}") for name, value in environment.items()],
            python=python,
            writable_directories=[_quote_word(str(path)) for path in writable_paths],
            private_tmp=not uses_tmp,
        )


def _quote_word(text: str) -> str:
    """Quote `text` as one word of a unit file, escaping % specifiers."""
    if not text.isprintable():
        message = f"systemd does not accept the unprintable character in {text!r}."
        raise InputError(Problem(message, "Rename the directory."))
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", text).replace("%", "%%") + '"'
