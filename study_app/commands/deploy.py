"""The `deploy` and `check-site` commands."""

from dataclasses import replace
from pathlib import Path

import click

from analysis.commands.options import PATH
from analysis.core.formatting import format_count

_APP_PORTS = click.IntRange(1024, 65535)


@click.command("deploy", context_settings={"show_default": True})
@click.argument("domain", metavar="DOMAIN[/SUB/PATH]")
@click.option("--out", metavar="DIR", default="deploy", type=PATH, help="Where to write.")
@click.option("--port", default=8000, type=_APP_PORTS, help="The app's port, for Caddy alone.")
@click.option("--workers", default=2, type=click.IntRange(1, 64))
@click.option(
    "--caddyfile",
    metavar="FILE",
    default="/etc/caddy/Caddyfile",
    type=PATH,
    help="The file that this server's Caddy reads. It is not changed.",
)
def write_deployment(domain: str, out: Path, port: int, workers: int, caddyfile: Path) -> None:
    """Write the HTTPS and service set-up for a domain name.

    Run it on the Linux server. It writes a Caddyfile and a systemd unit, and prints the commands
    that install them. It installs nothing itself.

    Example: seasoning deploy listen.example.org
    """
    from study_app.operations.address import parse_domain
    from study_app.operations.deployment import write_deployment_files
    from study_app.operations.systemd import SystemdService
    from study_app.settings import SiteSettings

    address = parse_domain(domain)
    settings = replace(SiteSettings.from_environment(), public_url=address.url)
    service = SystemdService(settings, port, workers)
    paths = out.absolute(), caddyfile.absolute()
    click.echo(write_deployment_files(address, service, *paths), nl=False)


@click.command("check-site")
@click.argument("url")
@click.option(
    "--ca-file",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The root certificate of a private certificate authority.",
)
@click.option(
    "--http-port",
    type=click.IntRange(1, 65535),
    help="The port that redirects from plain HTTP, if URL has a port of its own.",
)
def check_site(url: str, ca_file: Path | None, http_port: int | None) -> None:
    """Check a running site's HTTPS, cookies, audio and storage.

    It works from any computer, needs no login and creates no participant.

    Example: seasoning check-site https://listen.example.org
    """
    from study_app.operations.address import parse_address
    from study_app.operations.site_check import SiteChecker

    label_styles = {True: ("ok", "green"), False: ("FAILED", "red"), None: ("skipped", "yellow")}
    failure_count = 0
    for result in SiteChecker(parse_address(url), ca_file, http_port).run_checks():
        label, colour = label_styles[result.passed]
        has_failed = result.passed is False
        click.echo(f"{click.style(label.ljust(7), colour)} {result.text}", err=has_failed)
        failure_count += has_failed
    if failure_count:
        raise click.ClickException(f"{format_count(failure_count, 'check')} failed.")
    click.echo("The site is ready for participants.")
