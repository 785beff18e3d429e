"""The consent page. It precedes the timeline, since accepting it creates the participant."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import Field
from wtforms import StringField, ValidationError
from wtforms.validators import AnyOf

from analysis.core.export_schema import PARTICIPANTS
from analysis.core.study_files import CONSENT_PLACEHOLDER
from study_app.languages import gettext as _
from study_app.pages.base import Cell, Column, PageType
from study_app.pages.fields import FormData, NumberField, bind_fields
from study_app.schema.keys import Text, localize_text
from study_app.schema.participant import Participant
from study_app.schema.spec import StudySpec

# What remains of the starter's and the importer's text if only PLACEHOLDER is deleted.
_PLACEHOLDER_PHRASES = (
    "with the text that your ethics board approved",
    "with your information sheet and consent text",
)


class ConsentSpec(StudySpec):
    consent: Text
    seats: int | None = Field(default=None, ge=1, le=500)


class SeatField(NumberField):
    def parse_text(self, text: str) -> float:
        if (number := super().parse_text(text)) % 1:
            limits = {"low": self.low, "high": self.high}
            raise ValidationError(_("Enter a whole number from %(low)s to %(high)s.") % limits)
        return number


class ConsentPage(PageType[ConsentSpec]):
    name, order, spec_model = "consent", 0, ConsentSpec
    unlocked_keys = ("seats",)

    def get_text(self, language: str) -> str:
        return localize_text(self.spec.consent, language)

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Identifies the text in each language."""
        return {
            code: hashlib.sha256(f"{code}\n{self.get_text(code)}".encode()).hexdigest()[:12]
            for code in self.spec.languages
        }

    @property
    def is_placeholder(self) -> bool:
        text = " ".join(map(self.get_text, self.spec.languages))
        return any(phrase in text for phrase in (CONSENT_PLACEHOLDER, *_PLACEHOLDER_PHRASES))

    def collect_texts(self) -> Mapping[str, Text | None]:
        """Return nothing, since the `consent` table keeps every version of the text."""
        return {}

    def find_errors(self, form_data: FormData, language: str) -> dict[str, str]:
        """Validate that the form agrees to the current text in `language`."""
        message = _("The text has just changed. Read it again before you agree.")
        validators = {
            "consent": AnyOf(["yes"], _("Tick the box if you agree to take part.")),
            "_consent_text": AnyOf([self.checksums[language]], message),
        }
        fields = {name: StringField(name, [validator]) for name, validator in validators.items()}
        form = bind_fields(fields, form_data)
        return next(({"consent": f.errors[0]} for f in form if not f.validate(form)), {})

    def bind_seat_field(self, form_data: FormData) -> Any:
        """Return the bound field for the participant's seat, or None in a study without `seats`."""
        if not self.spec.seats:
            return None
        seat_field = SeatField(
            _("Your seat number"), 1, self.spec.seats, required_message=_("Enter a number.")
        )
        return bind_fields({"_seat": seat_field}, form_data)["_seat"]

    def describe_columns(self) -> dict[tuple[str, str], Column]:
        return {(PARTICIPANTS, "seat"): Column("Their seat in the lab.")} if self.spec.seats else {}

    def get_participant_cells(self, participant: Participant) -> dict[str, Cell]:
        return {"seat": participant.seat}
