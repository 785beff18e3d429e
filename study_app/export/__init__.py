"""Export a study's responses as files."""

from study_app.export.files import write_export

__all__ = ["write_export"]
