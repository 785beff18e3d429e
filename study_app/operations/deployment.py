"""The Caddyfile and the other deployment files, and the shell commands that install them."""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess, run

from analysis.core.errors import InputError, Problem
from analysis.core.output import OutputCommand, stage_output_directory
from study_app.operations.address import SiteAddress
from study_app.operations.systemd import TEMPLATES, SystemdService

UNIT_FILE, ENVIRONMENT_FILE = "seasoning.service", "seasoning.env"
IMPORT_LINE = "import seasoning.caddy"
_BUFFERS_PROBE = ":1 {\nreverse_proxy :2 {\nrequest_buffers 1MB\n}\n}\n"


def _adapt_caddyfile(text: str) -> CompletedProcess[str]:
    """Run `caddy adapt`, which converts the Caddyfile `text` to JSON and starts no server."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        file = Path(temporary_directory) / "Caddyfile"
        file.write_text(text, "utf-8")
        command = ["caddy", "adapt", "--config", str(file)]
        return run(command, capture_output=True, check=False, encoding="utf-8", errors="replace")


def find_conflict(main_caddyfile: Path, site_config: str, address: SiteAddress) -> str | None:
    """Return why `site_config` cannot be prepended to `main_caddyfile`, or None if it can."""
    import_line = f"import `{main_caddyfile}`\n"
    # Caddy accepts two spellings of one host, and one site then shadows the other.
    main_json = _adapt_caddyfile(import_line).stdout
    if re.search(rf'"host":\[[^]]*"{re.escape(address.host)}"', main_json, re.I):
        return f"It already serves {address.host}."
    result = _adapt_caddyfile(f"{site_config}\n{import_line}")
    return "Caddy says: " + result.stderr.strip().rpartition("\n")[2] if result.returncode else None


def render_caddyfile(address: SiteAddress, app_port: int) -> str:
    # Caddy renamed its buffering options after 2.6.2, the version that Debian and Ubuntu ship.
    is_new_syntax = shutil.which("caddy") and _adapt_caddyfile(_BUFFERS_PROBE).returncode == 0
    template = TEMPLATES.get_template("Caddyfile.jinja")
    return template.render(address=address, app_port=app_port, is_new_syntax=is_new_syntax)


def _identify_files(directory: Path) -> list[Path]:
    """List the generated files in `directory`, if its Caddyfile has `deploy`'s header."""
    files = [directory / name for name in ("Caddyfile", UNIT_FILE, ENVIRONMENT_FILE)]
    return files if files[0].is_file() and b"`seasoning deploy`" in files[0].read_bytes() else []


def write_deployment_files(
    address: SiteAddress, service: SystemdService, output_directory: Path, main_caddyfile: Path
) -> str:
    """Write the files to `output_directory`, and return the installation instructions.

    `main_caddyfile` is the file that the system's Caddy loads. It is only read.
    """
    if sys.platform == "win32":
        raise InputError(Problem("`deploy` requires Linux.", "Run it on the server."))
    if service.port in (address.port, 80, 443):
        message = f"Caddy and the app can't both use port {service.port}."
        raise InputError(Problem(message, "Choose another app port with --port."))
    site_config = render_caddyfile(address, service.port)
    texts_by_name = {"Caddyfile": site_config, UNIT_FILE: service.unit_file_text}
    if service.environment_file_text:
        texts_by_name[ENVIRONMENT_FILE] = service.environment_file_text
    command = OutputCommand("deploy", _identify_files)
    with stage_output_directory(output_directory, command) as staging_directory:
        for name, text in texts_by_name.items():
            (staging_directory / name).touch(0o600 if name == ENVIRONMENT_FILE else 0o644)
            (staging_directory / name).write_text(text, "utf-8")

    main_lines, conflict = [], None
    if shutil.which("caddy") and main_caddyfile.exists():
        main_lines = main_caddyfile.read_text("utf-8", "replace").splitlines()
    if main_lines and IMPORT_LINE not in main_lines:
        conflict = find_conflict(main_caddyfile, site_config, address)
    return TEMPLATES.get_template("instructions.txt.jinja").render(
        address=address,
        service=service,
        output_directory=output_directory,
        file_names=texts_by_name,
        has_data_in_tmp=any(path.is_relative_to("/tmp") for path in service.data_directories),
        has_caddy=shutil.which("caddy"),
        main_caddyfile=main_caddyfile,
        main_lines=main_lines,
        import_line=IMPORT_LINE,
        conflict=conflict,
    )
