"""Baselines: the plain library calls for each command, without validation or reports.

python benchmarks/library_baselines.py FUNCTION ARGUMENTS...
"""

import json
import pickle
import shutil
import sqlite3
import sys
from pathlib import Path
from typing import Any

TASTES = ["sweet", "bitter", "sour", "salty", "spicy"]
FEATURE_PATTERN = "_(mean|std)_"


def do_nothing() -> None:
    """Measure only the interpreter's start-up."""


def read_csv(table_path: str) -> None:
    import pandas as pd

    pd.read_csv(table_path)


def measure_loudness(study_directory: str) -> None:
    import pandas as pd
    import pyloudnorm
    import soundfile

    for name in pd.read_csv(Path(study_directory, "tracks.csv"))["file"]:
        samples, rate = soundfile.read(Path(study_directory, name))
        pyloudnorm.Meter(rate).integrated_loudness(samples)


def export_ratings(database: str, output_path: str, layout: str) -> None:
    import pandas as pd

    connection = sqlite3.connect(database)
    participants = pd.read_sql("SELECT * FROM participant", connection)
    trials = pd.read_sql(
        "SELECT participant_id, number, stimuli ->> 0 AS track, answers, listened_s, plays, "
        "response_s FROM trial WHERE page_type = 'rating'",
        connection,
    )
    answers = pd.DataFrame(map(json.loads, trials.pop("answers")))
    ratings = trials.join(answers).melt(list(trials), var_name="scale", value_name="rating")
    if layout == "xlsx":
        with pd.ExcelWriter(f"{output_path}.xlsx", engine="xlsxwriter") as workbook:
            ratings.to_excel(workbook, sheet_name="ratings")
            participants.to_excel(workbook, sheet_name="participants")
        return
    ratings.to_csv(f"{output_path}-ratings.csv")
    participants.to_csv(f"{output_path}-participants.csv")
    if layout == "psytoolkit":
        wide_table = ratings.pivot(
            index="participant_id", columns=["track", "scale"], values="rating"
        )
        wide_table.to_csv(f"{output_path}-wide.csv")


def zip_instance(instance_directory: str, output_path: str) -> None:
    shutil.make_archive(output_path, "zip", instance_directory)


def unzip_instance(archive: str, instance_directory: str) -> None:
    shutil.unpack_archive(archive, instance_directory)


def _compute_fingerprints(molecules: Any) -> Any:
    from rdkit import Chem
    from rdkit.Chem import rdFingerprintGenerator

    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    rdkit_molecules = map(Chem.MolFromSmiles, molecules["Canonicalized SMILES"])
    return [morgan.GetFingerprintAsNumPy(molecule) for molecule in rdkit_molecules]


def train_compounds(table_path: str, model_path: str) -> None:
    import pandas as pd
    from sklearn.ensemble import RandomForestClassifier

    molecules, forest = pd.read_csv(table_path), RandomForestClassifier(n_jobs=-1, random_state=1)
    forest.fit(_compute_fingerprints(molecules), molecules["Canonicalized Taste"])
    Path(model_path).write_bytes(pickle.dumps(forest))


def predict_compounds(table_path: str, model_path: str, output_path: str) -> None:
    import pandas as pd

    molecules, forest = pd.read_csv(table_path), pickle.loads(Path(model_path).read_bytes())
    molecules[forest.classes_] = forest.predict_proba(_compute_fingerprints(molecules))
    molecules.to_csv(output_path)


def blend_recipes(recipes_path: str, foods_path: str, output_path: str) -> None:
    import pandas as pd

    ingredients = pd.read_csv(recipes_path).merge(
        pd.read_csv(foods_path), left_on="ingredient", right_on="food"
    )
    ingredients.groupby("dish")[TASTES].mean().to_csv(output_path)


def train_labeller(table_path: str, model_path: str) -> None:
    import pandas as pd
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    corpus = pd.read_csv(table_path)
    features, ridge = (
        corpus.filter(regex=FEATURE_PATTERN),
        make_pipeline(StandardScaler(), RidgeCV()),
    )
    cross_val_predict(ridge, features, corpus[TASTES], groups=corpus["track"], cv=GroupKFold())
    Path(model_path).write_bytes(pickle.dumps(ridge.fit(features, corpus[TASTES])))


def apply_labeller(table_path: str, model_path: str, output_path: str) -> None:
    import pandas as pd

    corpus, ridge = pd.read_csv(table_path), pickle.loads(Path(model_path).read_bytes())
    corpus[TASTES] = ridge.predict(corpus.filter(regex=FEATURE_PATTERN))
    corpus.to_csv(output_path)


def match_targets(targets_path: str, table_path: str, output_path: str) -> None:
    import pandas as pd
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    corpus = pd.read_csv(table_path)
    distances = pd.DataFrame(cdist(corpus[TASTES], pd.read_csv(targets_path)[TASTES]))
    track_distances = distances.groupby(corpus["track"]).min()
    track_distances.iloc[linear_sum_assignment(track_distances.T)[1]].to_csv(output_path)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
