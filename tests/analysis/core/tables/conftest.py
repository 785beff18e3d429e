import openpyxl
import pytest

from analysis.core.tables import read_table


@pytest.fixture(scope="session")
def read_content(tmp_path_factory):
    """A function that saves and reads text, bytes, or a dict of sheets (name -> rows)."""
    path = tmp_path_factory.mktemp("tables") / "tàble.dat"

    def save_and_read(content, **options):
        if isinstance(content, dict):
            workbook = openpyxl.Workbook()
            workbook.remove(workbook.active)
            for name, rows in content.items():
                sheet = workbook.create_sheet(name)
                sheet.sheet_state = "hidden" if name == "hidden" else "visible"
                for row in rows:
                    sheet.append(row)
            workbook.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    save_and_read.path = path
    return save_and_read
