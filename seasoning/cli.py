"""The `seasoning` command: lazy subcommand loading and error reporting."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from analysis.core.errors import InputError
from analysis.core.progress import write_event
from study_app.commands.study_store import SiteStudyStore

# Section of the help -> command -> its module, which is imported on demand.
HELP_SECTIONS = {
    "Build a study": {
        "demo": "study_app.commands.demo",
        "new": "study_app.commands.studies",
        "import-psytoolkit": "study_app.commands.psytoolkit",
        "fetch": "stimuli.commands.fetch",
        "compounds": "stimuli.commands.compounds",
        "foods": "stimuli.commands.foods",
        "explain": "stimuli.commands.foods",
        "food-tables": "stimuli.commands.foods",
        "targets": "stimuli.commands.targets",
        "features": "stimuli.commands.features",
        "label": "stimuli.commands.label",
        "match": "stimuli.commands.match",
        "translate": "study_app.commands.translate",
        "load": "study_app.commands.studies",
    },
    "Collect ratings": {
        "serve": "study_app.commands.serve",
        "account": "study_app.commands.accounts",
        "status": "study_app.commands.studies",
        "open": "study_app.commands.studies",
        "pause": "study_app.commands.studies",
        "close": "study_app.commands.studies",
        "quota": "study_app.commands.studies",
        "copy": "study_app.commands.studies",
        "exclude": "study_app.commands.participants",
        "include": "study_app.commands.participants",
        "erase": "study_app.commands.participants",
        "forget-ids": "study_app.commands.participants",
        "delete": "study_app.commands.studies",
        "export": "study_app.commands.export",
        "payments": "study_app.commands.export",
    },
    "Analyse": {
        "analyze": "analysis.commands.analyze",
        "power": "analysis.commands.power",
        "transfer": "analysis.commands.transfer",
    },
    "Run a public site": {
        "deploy": "study_app.commands.deploy",
        "check-site": "study_app.commands.deploy",
        "backup": "study_app.commands.backup",
        "restore": "study_app.commands.backup",
    },
}
COMMAND_MODULES = dict(item for section in HELP_SECTIONS.values() for item in section.items())


class LazyCommandGroup(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # On Windows, Click would replace a track pattern such as "a*" by matching file names.
        return super().main(*args, **kwargs, windows_expand_args=False)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMAND_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMAND_MODULES:
            return None
        members = vars(import_module(COMMAND_MODULES[cmd_name])).values()
        commands = (member for member in members if isinstance(member, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in HELP_SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            rows = [(str(command.name), command.get_short_help_str(66)) for command in commands]
            with formatter.section(title):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (click.ClickException, InputError, OSError) as error:
            failure = _convert_error(error)
            lines = failure.format_message().splitlines()
            write_event("errors", [line.removeprefix("- ") for line in lines])
            raise failure from None


def _convert_error(error: Exception) -> click.ClickException:
    if isinstance(error, OSError):
        location = f"{error.filename}: " if error.filename else ""
        return click.ClickException(f"{location}{error.strerror or error}.")
    return error if isinstance(error, click.ClickException) else click.ClickException(str(error))


@click.group(
    cls=LazyCommandGroup,
    context_settings={"help_option_names": ["-h", "--help"], "obj": SiteStudyStore()},
)
@click.version_option(package_name="sonic-seasoning")
def main() -> None:
    """Run and analyse listening studies of music and taste."""
    # The matrices are small, and BLAS's idle threads spin. This must precede NumPy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and figures make many long-lived objects, which the collector would keep rescanning.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # An unencodable character in the summary must not fail a completed command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
