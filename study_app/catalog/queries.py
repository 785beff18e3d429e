"""Queries for stored studies."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, bindparam, select

from analysis.core.errors import InputError, Problem
from study_app.catalog.design import Design
from study_app.models import studies

State = Literal["draft", "open", "paused", "closed"]

STUDY_COLUMNS = (studies.c.id, studies.c.slug, studies.c.state, studies.c.quota, studies.c.revision)
_BY_SLUG = select(*STUDY_COLUMNS).where(studies.c.slug == bindparam("slug"))

# Study id -> (revision, design). Parsing a design costs more than the rest of a request.
_design_cache: dict[int, tuple[str, Design]] = {}


@dataclass(frozen=True, slots=True)
class Study:
    id: int
    slug: str
    state: State
    quota: int | None
    design: Design


def build_study(
    connection: Connection, id: int, slug: str, state: State, quota: int | None, revision: str
) -> Study:
    cache_entry = _design_cache.get(id)
    if cache_entry is None or cache_entry[0] != revision:
        query = select(studies.c.revision, studies.c.design).where(studies.c.id == id)
        row = connection.execute(query).one()
        cache_entry = _design_cache[id] = (row.revision, Design.model_validate(row.design))
    return Study(id, slug, state, quota, cache_entry[1])


def find_study(connection: Connection, slug: str) -> Study | None:
    row = connection.execute(_BY_SLUG, {"slug": slug}).first()
    return build_study(connection, *row) if row else None


def find_cached_design(slug: str) -> Design | None:
    """Return the design that this process last read for `slug`, without the database."""
    designs = (design for _revision, design in reversed(list(_design_cache.values())))
    return next((design for design in designs if design.spec.slug == slug), None)


def list_studies(connection: Connection) -> list[Study]:
    rows = connection.execute(select(*STUDY_COLUMNS).order_by(studies.c.slug)).all()
    return [build_study(connection, *row) for row in rows]


def require_study(connection: Connection, slug: str) -> Study:
    if study := find_study(connection, slug):
        return study
    slugs = ", ".join(connection.scalars(select(studies.c.slug).order_by(studies.c.slug)))
    remedy = f"The studies are: {slugs}." if slugs else "Store one with `seasoning load DIR`."
    raise InputError(Problem(f"There is no study called {slug!r}.", remedy))
