import re

from tests.helpers import ROOT


def test_the_lake_example_prints_what_the_page_shows(tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs" / "geo.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```\s+```text\n(.*?)```", page, re.DOTALL)
    code, shown = example.groups()
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out == shown
    assert (tmp_path / "evidence.png").is_file()
