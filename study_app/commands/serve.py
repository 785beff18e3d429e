"""The `serve` command."""

import os

import click


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
@click.option("--workers", default=2, show_default=True, type=click.IntRange(1, 64))
@click.option(
    "--public-url",
    metavar="URL",
    help="The address that participants use, behind a proxy. Also: SEASONING_PUBLIC_URL.",
)
def run_server(host: str, port: int, workers: int, public_url: str | None) -> None:
    """Serve every study at /s/SLUG/ and the dashboard at /dashboard/.

    Example: seasoning serve --port 8000
    """
    from study_app.server import Server

    if public_url:
        os.environ["SEASONING_PUBLIC_URL"] = public_url
    server = Server(host, port, workers)
    click.echo("\n".join(server.list_startup_lines()))
    server.serve_forever()
