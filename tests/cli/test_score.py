import sys

from tests.scoring.test_scoring import write_coco


def test_score_prints_and_reports_and_keeps_no_memory(cli, fake_models, photos, tmp_path):
    write_coco(photos)
    run = cli("score", photos)
    assert "Sure precision 0.83" in run.out
    assert "by name alone" in run.err
    assert "Sure, but wrong" in (tmp_path / "rover-score.html").read_text()
    assert not (tmp_path / "rover-memory").exists()


def test_score_takes_a_memory_and_classes(cli, fake_models, photos):
    write_coco(photos)
    assert cli("score", photos, "-m", "mistyped").code == 1
    cli("remember", photos / "desk.png", "-m", "kept")
    run = cli("score", photos, "-m", "kept", "--class", "cup", "--json")
    assert [one["name"] for one in run.json["classes"]] == ["cup"]
    assert len(cli("sources", "-m", "kept", "--json").json["sources"]) == 3


def test_the_page_makes_no_memory_if_it_cannot_start(cli, tmp_path, monkeypatch):
    assert "no memory" in cli("ui", "--read-only").err
    assert "--demo or --memory" in cli("ui", "--demo", "-m", "rover-memory").err
    monkeypatch.delitem(sys.modules, "rover_agent.web.server")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert '".[ui]"' in cli("ui").err
    assert not (tmp_path / "rover-memory").exists()
