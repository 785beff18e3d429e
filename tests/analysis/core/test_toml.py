import tomllib

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.core.errors import InputError
from analysis.core.toml import read_toml


@pytest.fixture(scope="module")
def parse_toml(tmp_path_factory):
    path = tmp_path_factory.mktemp("toml") / "study.toml"

    def write_and_parse(text):
        path.write_bytes(text.encode())
        return read_toml(path)

    return write_and_parse


OVERSIZED_DOCUMENTS = {
    "dotted key": "a." * 40_000 + "a = 1",
    "quoted dotted key": '"a" . ' * 900 + "a = 1",
    "table header": "[quota" + ".a" * 900 + "]",
    "arrays": "a = " + "[" * 5000,
    "inline tables": "a = " + "{ a = " * 5000,
    "hexadecimal integer": "quota = 0x" + "f" * 100_000,
    "table count": "".join(f"k{index}.a.a.a.a.a = 1\n" for index in range(20_000)),
}


@pytest.mark.parametrize("kind", OVERSIZED_DOCUMENTS)
def test_oversized_structure_is_rejected(parse_toml, kind):
    with pytest.raises(InputError, match=r"study.toml: .*limit of"):
        parse_toml(OVERSIZED_DOCUMENTS[kind])


def test_unicode_spaces_are_syntax_outside_strings_and_text_inside(parse_toml):
    text = '\u200btitle\xa0=\u202f"10\xa0kg"\xa0# it\'s\n\u3000[a]\nb\xa0= [1,\xa02]\n'
    assert parse_toml(text) == {"title": "10\xa0kg", "a": {"b": [1, 2]}}


@pytest.mark.parametrize("text", ["# a\ra = 1\r", "```toml\r\na = 1\r\n```\r\n"])
def test_carriage_returns_and_a_code_fence_are_accepted(parse_toml, text):
    assert parse_toml(text) == {"a": 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a = 1\na = 2", "line 2.*Remove one"),
        ("[a]\n[a]\n", "line 2.*Merge"),
        ('a = "audio\\x.mp3"', "forward slashes"),
        ('a = "audio\\clip.mp3"', "forward slashes"),
        ('a = "one\ntwo"', "Close the quote"),
        ("a = “b”", "straight quotes"),
    ],
)
def test_syntax_error_includes_remedy(parse_toml, text, expected):
    with pytest.raises(InputError, match=expected):
        parse_toml(text + "\n")


FRAGMENTS = ['"', "'", '"""', "'''", "\\", "#", "\n", "\xa0", "a." * 20, "[" * 20]
TEXT = st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join)


@settings(derandomize=True)
@given(st.dictionaries(TEXT, TEXT, max_size=3), st.booleans())
def test_string_content_is_not_parsed_as_syntax(parse_toml, document, multiline):
    text = tomli_w.dumps(document, multiline_strings=multiline)
    assert parse_toml(text) == tomllib.loads(text)
