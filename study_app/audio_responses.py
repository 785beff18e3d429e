"""Audio and image responses that support byte ranges and do not identify the track."""

from flask import abort, request
from werkzeug import Response
from werkzeug.wsgi import FileWrapper

from study_app.catalog.audio_store import get_audio_path
from study_app.pages.base import Page
from study_app.schema.participant import Participant

MIME_TYPES = {".mp3": "audio/mpeg", ".flac": "audio/flac", ".wav": "audio/wav"}
MIME_TYPES |= {".png": "image/png", ".jpg": "image/jpeg"}
BLOCK_BYTES = 1 << 20


def send_page_media(page: Page, participant: Participant) -> Response:
    """Send the image or the clip of `page` whose index is the query parameter `image` or `clip`."""
    # send_file's file name, ETag and Last-Modified would identify the file.
    kind = "image" if "image" in request.args else "clip"
    list_files = page.type.list_images if kind == "image" else page.type.list_audio
    files = dict(enumerate(list_files(page, participant)))
    media_file = files.get(request.args.get(kind, 0, type=int)) or abort(404)
    file, mimetype = get_audio_path(media_file), MIME_TYPES[media_file.suffix]
    size = file.stat().st_size
    with file.open("rb") as stream:
        response = Response(FileWrapper(stream, BLOCK_BYTES), mimetype=mimetype)
        response.headers["Content-Length"] = str(size)
        response.headers["Accept-Ranges"] = "bytes"
        response.headers["Cache-Control"] = "private, max-age=3600"
        response.make_conditional(request, accept_ranges=True, complete_length=size)
        # Buffer the body, so that a slow client does not block a worker thread.
        response.set_data(response.get_data())
    return response
