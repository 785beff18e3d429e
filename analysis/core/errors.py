"""The user-facing error type, with a location and a remedy for each problem."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

MAX_DISPLAYED_PROBLEMS = 50


@dataclass(frozen=True)
class Problem:
    """`message` and `remedy` are full sentences. Rows count from 1, as a spreadsheet shows them."""

    message: str
    remedy: str = ""
    file: str | Path | None = None
    row: int | None = None
    column: str | None = None
    key: str | None = None

    def __str__(self) -> str:
        coordinates = {"row": self.row, "column": self.column, "key": self.key}
        location = [str(self.file)] if self.file else []
        location += [f"{name} {value}" for name, value in coordinates.items() if value is not None]
        text = f"{self.message} {self.remedy}".strip()
        return f"{', '.join(location)}: {text}" if location else text


class InputError(Exception):
    """Invalid input. `problems` lists every problem detected."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return str(self.problems[0])
        lines = [f"{len(self.problems)} problems"]
        lines += [f"- {problem}" for problem in self.problems[:MAX_DISPLAYED_PROBLEMS]]
        if len(self.problems) > MAX_DISPLAYED_PROBLEMS:
            lines.append(f"- and {len(self.problems) - MAX_DISPLAYED_PROBLEMS} more.")
        return "\n".join(lines)


def raise_problems(problems: Collection[Problem]) -> None:
    """Raise `InputError` if there are any `problems`."""
    if problems:
        raise InputError(*problems)
