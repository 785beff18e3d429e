"""Scale order and audio delivery on rating pages."""

import io

import numpy as np
import soundfile

from tests.study_app.support import SQLITE_ONLY, Visitor


def test_shuffled_scale_order_is_stable_per_participant_and_exported(app, open_study, read_export):
    open_study(rating={"shuffle_scales": True})
    orders = []
    for _ in range(8):
        visitor = Visitor(app)
        orders.append(list(visitor.advance_to("Piece 1").form.choices))
        assert list(visitor.submit_form(sour="7").form.choices) == orders[-1]
        visitor.submit_form(sour="7")
    assert len({tuple(order) for order in orders}) > 1
    top_rating_rows = [row for row in read_export() if row["rating"] == "7"]
    assert {row["scale"] for row in top_rating_rows} == {"sour"}
    expected_positions = [order.index("sour") + 1 for order in orders]
    assert [int(row["scale_position"]) for row in top_rating_rows[::2]] == expected_positions


@SQLITE_ONLY
def test_served_audio_matches_exported_track(app, open_study, read_export):
    open_study(tracks=6)
    visitor, pitches = Visitor(app), []
    visitor.advance_to("Piece 1")
    while visitor.page.audio:
        samples, rate = soundfile.read(io.BytesIO(visitor.fetch_response(visitor.page.audio).data))
        pitches.append(np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples))
        visitor.submit_form()
    played_tracks = [f"dish{round((pitch - 300) / 40)}" for pitch in pitches]
    assert played_tracks == [row["track"] for row in read_export()[::5]]


@SQLITE_ONLY
def test_audio_supports_range_requests(app, open_study):
    open_study()
    visitor = Visitor(app)
    url = visitor.advance_to("Piece 1").audio
    full_response = Visitor(app).fetch_response(url)
    assert full_response.headers["Accept-Ranges"] == "bytes"
    for byte_range, expected_bytes in {
        "0-1": full_response.data[:2],
        "100-": full_response.data[100:],
        "-9": full_response.data[-9:],
    }.items():
        response = visitor.fetch_response(url, Range=f"bytes={byte_range}")
        assert (response.status_code, response.mimetype, response.data) == (
            206,
            "audio/flac",
            expected_bytes,
        )
        assert response.headers["Content-Range"].endswith(f"/{len(full_response.data)}")
    assert visitor.fetch_response(url, Range="bytes=99999999-").status_code == 416
    assert visitor.fetch_response(url[:-1] + "x").status_code == 404


@SQLITE_ONLY
def test_responses_hide_track_identity_until_debrief(app, open_study, read_export):
    open_study(tracks=2, tracks_per_participant=2)
    visitor, second_visitor = Visitor(app), Visitor(app)
    assert visitor.open_page("/s/test/debrief").heading == "A study"
    urls = [visitor.advance_to("Piece 1").audio, visitor.submit_form().audio]
    clips = [visitor.fetch_response(url) for url in urls]
    visitor.finish_study()
    assert not {
        second_visitor.advance_to("Piece 1").audio,
        second_visitor.submit_form().audio,
    } & set(urls)
    response_text = "".join(
        f"{response.headers}{response.data.decode('latin-1')}"
        for response in visitor.responses + clips
    ).lower()
    checksums = [row["sha256"][:12] for row in read_export("tracks")]
    assert not [word for word in ("dish", "artist", "secret", *checksums) if word in response_text]
    assert not {"Content-Disposition", "ETag", "Last-Modified"} & set(clips[0].headers.keys())
    assert "Artist 1" in visitor.open_page("/s/test/debrief").html
