"""Views that list, search, exclude, include and erase a study's participants."""

import time
from itertools import groupby

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from werkzeug import Response

from analysis.core.errors import InputError, Problem
from study_app.database import open_connection
from study_app.export.tables import format_answer
from study_app.languages import gettext as _
from study_app.models import participants
from study_app.participants import records, removal
from study_app.participants.overview import build_speeding_condition, read_speeding_thresholds
from study_app.participants.quality import list_flags
from study_app.participants.removal import find_by_identifier
from study_app.researcher.studies import get_study_or_404

blueprint = Blueprint("participants", __name__, url_prefix="/studies/<slug:slug>/participants")

PAGE_SIZE = 50


@blueprint.get("/")
def show_participants(slug: str) -> str | Response:
    study, search = get_study_or_404(slug), request.args.get("find", "")
    filter_name = request.args.get("show", "all")
    page = min(max(request.args.get("page", 1, type=int), 1), 10**6)
    columns = participants.c
    with open_connection() as connection:
        thresholds = read_speeding_thresholds(connection, study)
        filters = {
            "all": columns.status != "withdrawn",
            "flagged": (columns.flags != "") | build_speeding_condition(thresholds),
            "excluded": columns.exclusion.is_not(None),
            "unfinished": columns.status.in_(["active", "screened_out"]),
        }
        if filter_name not in filters:
            abort(404)
        query = records.SELECT_PARTICIPANTS.filter_by(study_id=study.id).where(filters[filter_name])
        query = query.order_by(columns.id.desc()).offset((page - 1) * PAGE_SIZE)
        rows = connection.execute(query.limit(PAGE_SIZE + 1))
        results = list(map(records.build_participant, rows))
        match = find_by_identifier(connection, study, search, lock=False) if search else None
    if match and match.code:
        return redirect(url_for(".show_participant", slug=slug, code=match.code))
    if match:
        flash(_("That participant has withdrawn or been erased. Their answers are deleted."))
    elif search:
        flash(_("Nobody has that code or ID."), "error")
    return render_template(
        "researcher/participants.html",
        study=study,
        participants=results[:PAGE_SIZE],
        has_next_page=len(results) > PAGE_SIZE,
        page=page,
        filter_name=filter_name,
        flags={participant.id: list_flags(participant, thresholds) for participant in results},
        inactivity_cutoff=records.get_inactivity_cutoff(study, time.time()),
    )


@blueprint.get("/<code:code>")
def show_participant(slug: str, code: str) -> str:
    study = get_study_or_404(slug)
    with open_connection() as connection:
        participant = records.find_participant(connection, study, code=code) or abort(404)
        block_trials = records.read_block_trials(connection, participant)
        flags = list_flags(participant, read_speeding_thresholds(connection, study))
    return render_template(
        "researcher/participant.html",
        study=study,
        participant=participant,
        answers={name: format_answer(answer) for name, answer in participant.answers.items()},
        trials_by_block={
            study.design.blocks[str(name)]: list(trials)
            for name, trials in groupby(block_trials, lambda trial: trial.block)
        },
        flags=flags,
        inactivity_cutoff=records.get_inactivity_cutoff(study, time.time()),
    )


@blueprint.post("/<code:code>/exclude")
def exclude_participant(slug: str, code: str) -> Response:
    removal.exclude_participant(slug, code, request.form.get("reason", ""))
    flash(_("Excluded. Their answers are kept, and you can undo this."))
    return redirect(url_for(".show_participant", slug=slug, code=code), 303)


@blueprint.post("/<code:code>/include")
def include_participant(slug: str, code: str) -> Response:
    removal.include_participant(slug, code)
    flash(_("Included again."))
    return redirect(url_for(".show_participant", slug=slug, code=code), 303)


@blueprint.post("/<code:code>/erase")
def erase_participant(slug: str, code: str) -> Response:
    if not request.form.get("sure"):
        raise InputError(Problem(_("Tick the box to confirm.")))
    study = get_study_or_404(slug)
    try:
        removal.erase_participant(slug, code)
    except InputError:
        # Erasure removes the code, so the second request of a double click finds no participant.
        with open_connection() as connection:
            if records.find_participant(connection, study, code=code):
                raise
    flash(_("Their answers are deleted."))
    return redirect(url_for(".show_participants", slug=slug), 303)
