import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from analysis.core.errors import InputError
from analysis.core.text import MAX_TEXT_MB, decode_text, read_text

ANY_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "ù",
        "Tiramisù\r\n",
        "€ – “È già così”, però l’età…",
        "# coding: latin-1\nTè",
        "1,2\n" * 50_000 + "Caffè",
        "",
    ],
    ids=range(6),
)
def test_read_text_decodes_supported_encodings(text, encoding, tmp_path):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize(
    "text",
    [
        "Crème brûlée, très sucré, à la carte, bœuf, crêpe, maïs",
        "Käse, Weißwurst, Süßöl",
        "¿Jalapeño o piña? Pão, limões, açúcar",
        "Smørrebrød, blåbær",
        "don’t know, £5, 20\xa0°C, 3 µg",
    ],
)
def test_western_european_text_is_read_as_windows_1252(text):
    assert decode_text(text.encode("cp1252"), Path("a")) == text


LEGACY_WORDS = {
    "cp1250": "Svíčková Dvořák Koláč Čaj Kuře Pěna Żurek Słodki Kwaśny Gęś Keserű Főzelék Voće",
    "cp1251": "Борщ да",
    "cp1253": "Φέτα",
    "cp1254": "Tatlı Ekşi Yoğurt",
    "cp932": "かき ラーメン 寿司 抹茶 味噌汁 男 日本",
    "gbk": "甜 饺子",
    "cp949": "김치",
    "mac_roman": "Tiramisù Caffè Käse",
}


@pytest.mark.parametrize("encoding", LEGACY_WORDS)
def test_other_legacy_encodings_are_rejected_with_remedy(encoding):
    for word in LEGACY_WORDS[encoding].split():
        with pytest.raises(InputError, match=r"a.csv: .*save it as UTF-8"):
            decode_text(f"track,sweet\n{word},1\n".encode(encoding), Path("a.csv"))


def test_utf8_with_a_stray_legacy_byte_is_rejected_by_line():
    with pytest.raises(InputError, match="line 2"):
        decode_text("track\nCaffè\n".encode() + "Ragù".encode("cp1252"), Path("a"))


@given(ANY_TEXT)
@example("Привет, 日本語 🎵")
def test_unicode_text_round_trips(text):
    for data in (text.encode(), text.encode("utf-8-sig"), f"\ufeff{text}".encode("utf-16-be")):
        assert decode_text(data, Path("a")) == text


def test_read_text_rejects_binary_oversized_and_missing_files(tmp_path):
    (tmp_path / "picture").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_TEXT_MB * 1_000_000 + 1)
    expected_messages = {
        "picture": "not text",
        "huge": "limit of",
        "absent": "no such file",
        "": "directory",
    }
    for name, message in expected_messages.items():
        with pytest.raises(InputError, match=message):
            read_text(tmp_path / name)


def test_text_module_does_not_import_pandas():
    code = "import sys, analysis.core.text; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
