"""The serving sheet, which tells the experimenter the sample that each seat gets."""

import time

from flask import Blueprint, abort, render_template

from study_app.catalog.queries import find_study
from study_app.database import begin_snapshot
from study_app.researcher.serving_sessions import read_serving_rows

blueprint = Blueprint("serving", __name__)


@blueprint.get("/studies/<slug:slug>/serving")
def show_serving_sheet(slug: str) -> str:
    now = time.time()
    with begin_snapshot() as connection:
        study = find_study(connection, slug)
        if study is None or not study.design.serves_samples:
            abort(404)
        rows = read_serving_rows(connection, study, now)
    return render_template("researcher/serving.html", study=study, rows=rows, now=now)
