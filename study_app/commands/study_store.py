"""The site's implementation of `analysis.commands.study_store.StudyStore`."""

from contextlib import AbstractContextManager
from pathlib import Path


class SiteStudyStore:
    def open_temporary_export(self, slug: str) -> AbstractContextManager[Path]:
        from study_app.commands.temporary_export import open_temporary_export

        return open_temporary_export(slug)

    def get_audio_directory(self) -> Path:
        from study_app.settings import SiteSettings

        return SiteSettings.from_environment().audio_directory

    def read_starter_spec(self) -> str:
        from analysis.core.study_files import STUDY_FILE
        from study_app.studies import STARTER_DIRECTORY

        return (STARTER_DIRECTORY / STUDY_FILE).read_text(encoding="utf-8")
