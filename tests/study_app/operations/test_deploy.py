import json
import os
import shlex
import shutil
import stat
import subprocess

import pytest

from study_app.operations.address import parse_domain
from study_app.operations.systemd import SystemdService
from study_app.settings import SiteSettings

pytestmark = pytest.mark.skipif(os.name == "nt", reason="deploy sets up a Linux server")
SPECIAL_CHARACTER_NAME = """my 100%h "lab's" $HOME è\\n"""


@pytest.fixture
def database():
    return "sqlite"


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("Example.ORG.", "https://example.org"),
        (" http://example.org/lab/Taste_1/?from=mail#top ", "https://example.org/lab/Taste_1"),
        ("https://example.org:443/lab/s/pilot/", "https://example.org/lab"),
        ("example.org:8443/dashboard/login", "https://example.org:8443"),
        ("università.example", "https://xn--universit-y1a.example"),
        ("localhost:8443/a", "https://localhost:8443/a"),
    ],
)
def test_parse_domain_normalizes_address(address, url):
    assert parse_domain(address).url == url


@pytest.mark.parametrize(
    "address",
    [
        *["", "intranet", "192.0.2.1", "[::1]", "*.example.org", "-a.example.org", "a..org"],
        *["example.org {", "example.org\nimport x", "exam\nple.org", "{$HOME}.org", "faß.example"],
        *["ftp://example.org", "me:pw@example.org", "example.org:0", "example.org:99999"],
        *["example.org:80", "example.org:8000", "example.org/a b", "example.org/../a"],
        *["example.org/%n", "example.org/*", 'example.org/"', "example.org//a"],
    ],
)
def test_deploy_rejects_invalid_address_without_writing(address, deploy, tmp_path):
    assert deploy(address, fails=True).startswith("Error: ")
    assert not list(tmp_path.iterdir())


def test_deploy_writes_database_password_only_to_private_environment_file(
    deploy, settings, tmp_path, monkeypatch
):
    url = 'postgresql://lab:hunter2$x%40"`\\@db.example/site'
    monkeypatch.setenv("DATABASE_URL", url)
    output = deploy("example.org")
    (file,) = [
        path for path in (tmp_path / "out").iterdir() if "hunter2" in path.read_text("utf-8")
    ]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "hunter2" not in output and f"install -m 600 {file} /etc/seasoning.env" in output
    unit_file = (tmp_path / "out/seasoning.service").read_text("utf-8")
    assert "EnvironmentFile=/etc/seasoning.env" in unit_file
    # systemd reads double quotes in this file as the shell does.
    script = f'. {shlex.quote(str(file))}; printf %s "$DATABASE_URL"'
    assert subprocess.check_output(["sh", "-c", script], text=True) == url
    assert not settings.instance.exists()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not on PATH")
@pytest.mark.parametrize("program_directory_name", ["plain 5%", SPECIAL_CHARACTER_NAME])
def test_unit_file_escapes_special_characters_in_paths(program_directory_name, tmp_path):
    instance, python = (
        tmp_path / SPECIAL_CHARACTER_NAME,
        tmp_path / program_directory_name / "python",
    )
    python.parent.mkdir()
    python.touch(0o755)
    unit_file = tmp_path / "seasoning.service"
    settings = SiteSettings(instance, "sqlite:////srv/data/site.db", "https://example.org")
    unit_file.write_text(SystemdService(settings, 8000, 2, python).unit_file_text, "utf-8")
    command = ["systemd-analyze", "verify", "--man=no", unit_file]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "seasoning" not in result.stderr
    environment = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    debug_output = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
    assert f"Environment: SEASONING_INSTANCE={instance}\n" in debug_output
    assert f"ReadWritePaths: {instance} /srv/data" in debug_output


@pytest.mark.parametrize(("owner", "user"), [("lab", "lab"), ("root", "seasoning")])
def test_service_user_is_never_root(owner, user, deploy, tmp_path, monkeypatch):
    program_directory = tmp_path / "private" / "program"
    program_directory.mkdir(0o700, parents=True)
    program_directory.parent.chmod(0o700)
    monkeypatch.setattr(SystemdService, "owner", owner)
    monkeypatch.setattr(SystemdService, "program_paths", [program_directory])
    monkeypatch.setenv("DATABASE_URL", f"sqlite:///{tmp_path}/data/site.db")
    output = deploy("example.org")
    assert f"\nUser={user}\n" in (tmp_path / "out/seasoning.service").read_text("utf-8")
    for command in (
        f"setfacl -m u:seasoning:x {tmp_path}/private\n",
        f"setfacl -R -m u:seasoning:rX {program_directory}\n",
        f"setfacl -m u:seasoning:rwx {tmp_path}/data\n",
    ):
        assert (command in output) == (owner == "root")


def test_chown_is_recursive_only_for_existing_instance(
    deploy, run_seasoning, settings, monkeypatch
):
    monkeypatch.setattr(SystemdService, "owner", "root")
    settings.instance.mkdir()
    assert f"chown seasoning: {settings.instance}" in deploy("example.org")
    run_seasoning("status")
    output = deploy("example.org")
    assert f"chown -R seasoning: {settings.instance}" in output
    assert "useradd --system" in output and "alias seasoning='sudo -u seasoning " in output


def test_deploy_does_not_overwrite_edited_caddyfile(deploy, tmp_path):
    deploy("example.org")
    deploy("example.net")
    (tmp_path / "out/Caddyfile").write_text("edited", "utf-8")
    assert "was edited" in deploy("example.org", fails=True)


def test_deploy_prints_install_command_when_caddy_is_missing(deploy, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "apt install caddy" in deploy("example.org")


@pytest.mark.parametrize("existing_config", [None, "old.example.net {\n\trespond kept\n}\n"])
def test_printed_commands_add_site_to_existing_caddyfile(
    existing_config, caddy_directory, deploy, tmp_path
):
    main_caddyfile = tmp_path / "Caddyfile"
    if existing_config:
        main_caddyfile.write_text(existing_config, "utf-8")
    for _ in range(2):
        step = deploy("example.org/lab").partition("\n2. ")[2].partition("\n3. ")[0]
        for line in step.splitlines()[1:-1]:
            assert str(tmp_path) in line and "systemctl" not in line
            subprocess.run(line.replace("sudo ", ""), shell=True, check=True)
    assert main_caddyfile.read_text("utf-8") == "import seasoning.caddy\n" + (existing_config or "")
    subprocess.run(["caddy", "validate", "--config", main_caddyfile], check=True)
    config = json.loads(subprocess.check_output(["caddy", "adapt", "--config", main_caddyfile]))
    (server,) = config["apps"]["http"]["servers"].values()
    hosts = {host for route in server["routes"] for host in route["match"][0]["host"]}
    assert hosts == {"example.org", *(["old.example.net"] if existing_config else [])}
    assert "logs" not in server


@pytest.mark.parametrize(
    "existing_config", ["example.org {\n\trespond kept\n}\n", "{\n\tdebug\n}\n"]
)
def test_conflicting_caddyfile_gets_manual_steps(
    existing_config, caddy_directory, deploy, tmp_path
):
    (tmp_path / "Caddyfile").write_text(existing_config, "utf-8")
    output = deploy("example.org/lab")
    assert "needs editing by hand" in output and "sed" not in output.split()
