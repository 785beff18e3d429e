import shutil
import subprocess

import numpy as np
import pytest

from analysis.transfer import canonical, correlation, factors, importance, transfer


@pytest.fixture(scope="module")
def reduce_draw_counts():
    """Shrink the intervals, folds and forests. The null distributions keep their draw counts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(correlation, "RESAMPLE_COUNT", 10)
        patch.setattr(correlation, "SUBSAMPLE_COUNT", 1)
        patch.setattr(importance, "BOOTSTRAP_COUNT", 3)
        patch.setattr(importance, "TREE_COUNT", 15)
        patch.setattr(importance, "TEST_TREE_COUNT", 6)
        patch.setattr(importance, "_CHANCE_DRAW_COUNT", 1)
        patch.setattr(importance, "_CHANCE_TREE_COUNT", 3)
        patch.setattr(canonical, "_MAX_REPEATS", 1)
        patch.setattr(factors, "PARALLEL_DRAW_COUNT", 20)
        yield


@pytest.fixture
def write_table(tmp_path):
    def write_table(table, name):
        write = table.to_csv if name.endswith(".csv") else table.to_parquet
        write(tmp_path / name, index=False)
        return tmp_path / name

    return write_table


@pytest.fixture
def run_transfer(write_table, reduce_draw_counts):
    def run_transfer(small, large, only="correlation", **options):
        files = write_table(small, "small.parquet"), write_table(large, "large.parquet")
        return transfer(*files, only=only, permutations=199, jobs=1, **options)

    return run_transfer


@pytest.fixture
def run_r(tmp_path):
    """Function that runs R `code` on named matrices, and returns the printed numbers."""
    if not shutil.which("Rscript"):
        pytest.skip("Rscript is not on PATH")

    def run_r(code, **matrices):
        for name, values in matrices.items():
            np.savetxt(tmp_path / name, values)
            code = f"{name} <- as.matrix(read.table('{name}')); {code}"
        command = ["Rscript", "-e", f"options(digits=14); {code}"]
        return np.array(subprocess.check_output(command, cwd=tmp_path).split(), dtype=float)

    return run_r
