"""Bytes to text, for every reader of users' files."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rover_agent import RoverError
from rover_agent.files import Decoded, decode_text, read_text


@given(st.text(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
@example("\x1b$B \x01\x02", "utf-8")
@example("+/v8 <meta charset='cp1252'> Ã© ★", "utf-8")
@example("x" * 100_000 + "é", "utf-8")
def test_unicode_always_comes_out_right(text, encoding):
    text = f"a{text}"
    assert decode_text(text.encode(encoding), "file") == Decoded(text)


@pytest.mark.parametrize("text", ["Café", "£5", "Piñata", "Smörgås", "x" * 100_000 + "€"], ids=len)
def test_western_text_is_read_and_named_however_few_its_accents(text):
    assert decode_text(text.encode("cp1252"), "file") == Decoded(text, "cp1252")


@pytest.mark.parametrize("encoding", ["ascii", "klingon", "hex", "\0", 7])
def test_a_wrong_encoding_is_refused(encoding):
    with pytest.raises(RoverError, match="Give another `encoding`"):
        decode_text("é".encode(), "file", encoding)


def test_a_reader_without_a_report_logs_what_it_assumed(tmp_path, caplog):
    (tmp_path / "task.yaml").write_bytes("30°".encode("cp1252"))
    assert read_text(tmp_path / "task.yaml") == "30°"
    assert "read as cp1252" in caplog.text


def test_every_kind_of_line_ending_is_a_newline(tmp_path):
    (tmp_path / "set.jsonl").write_bytes(b"a\rb\r\nc\n")
    assert read_text(tmp_path / "set.jsonl") == "a\nb\nc\n"
