"""Conversion of a script's HTML to plain text, with its audio sources and dropped elements."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser

_BLOCK_TAGS = {"p", "div", "ul", "ol", "table", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
_HIDDEN_TAGS = {"script", "style", "audio", "video"}
_DROPPED_TAGS = {
    "img": "image",
    "video": "video",
    "iframe": "embedded page",
    "script": "JavaScript",
}
_DROPPED_TAGS |= dict.fromkeys(("input", "button", "select", "embed", "object"), "embedded control")
_EMPHASIS_TAGS = {"b", "i", "u", "em", "strong", "font", "span", "mark"}


@dataclass(frozen=True)
class PlainText:
    text: str
    audio: list[str]
    dropped_elements: list[str]
    has_emphasis: bool


class _TextExtractor(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.audio: list[str] = []
        self.tags: dict[str, None] = {}
        self.hidden_tag = self.link_url = ""
        self.has_source = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: (value or "").strip() for name, value in attrs}
        self.tags[tag] = None
        if tag in _HIDDEN_TAGS:
            self.hidden_tag, self.has_source = tag, False
        # Later sources of one <audio> element are the same clip in other formats.
        if self.hidden_tag == "audio" and attributes.get("src") and not self.has_source:
            self.audio.append(attributes["src"])
            self.has_source = True
        elif tag == "a":
            self.link_url = attributes.get("href", "").removeprefix("mailto:")
        elif tag in _BLOCK_TAGS:
            self.parts.append("\n\n")
        else:
            self.parts.append({"br": "\n", "tr": "\n", "li": "\n• ", "td": " "}.get(tag, ""))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        if tag == self.hidden_tag:
            self.hidden_tag = ""

    def handle_endtag(self, tag: str) -> None:
        if tag == self.hidden_tag:
            self.hidden_tag = ""
        elif tag == "a" and self.link_url:
            if self.link_url not in "".join(self.parts[-3:]):
                self.parts.append(f" ({self.link_url})")
            self.link_url = ""
        elif tag in _BLOCK_TAGS or tag == "br":
            self.parts.append("\n" if tag == "br" else "\n\n")

    def handle_data(self, data: str) -> None:
        if not self.hidden_tag:
            self.parts.append(re.sub(r"\s+", " ", data))


def parse_html(html: str) -> PlainText:
    """Convert `html` to text, preserving line breaks, paragraphs, lists and link URLs."""
    parser = _TextExtractor()
    # HTMLParser raises on a malformed marked section and on a very long character reference.
    parser.feed(re.sub(r"<(?=!\[)", "&lt;", re.sub(r"&(?=#\d{9})", "&amp;", html)))
    parser.close()
    lines = (" ".join(line.split()) for line in "".join(parser.parts).split("\n"))
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
    elements = list(dict.fromkeys(filter(None, map(_DROPPED_TAGS.get, parser.tags))))
    return PlainText(text, parser.audio, elements, not _EMPHASIS_TAGS.isdisjoint(parser.tags))
