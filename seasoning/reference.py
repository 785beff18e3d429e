"""Generation of docs/commands.md from the commands' help texts."""

from collections.abc import Iterator

import click

from seasoning.cli import main


def _iterate_sections(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if child := command.get_command(context, name):
                yield from _iterate_sections(click.Context(child, context, name))


def render_command_reference() -> str:
    settings = main.context_settings
    root_context = click.Context(main, info_name="seasoning", terminal_width=96, **settings)
    introduction = "# Commands\n\nIn a checkout, `python manage.py` is the same as `seasoning`.\n"
    return "\n".join([introduction, *_iterate_sections(root_context)])


if __name__ == "__main__":
    click.echo(render_command_reference().encode(), nl=False)
