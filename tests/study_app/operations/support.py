from study_app.operations.backup_file import open_verified_backup
from study_app.operations.restore import restore_backup
from study_app.site import open_site


def restore_site(file, settings, *, replace, confirm=lambda _: None):
    """Restore `file` into the site of `settings`, and return the backup's manifest."""
    with open_verified_backup(file) as backup, open_site(settings):
        restore_backup(backup, replace=replace, confirm=confirm)
    return backup.manifest
