import csv
import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from PIL import Image, ImageOps
from skimage import data as samples
from typer.testing import CliRunner

from rover_agent import Catalog, CatalogTool, RoverError, VisualMemory, catalog_graph
from rover_agent.cli.app import app
from rover_agent.media.decode import encode
from tests.browser import rendered
from tests.fakes import (
    LEFT,
    RIGHT,
    WHOLE,
    ColourEncoder,
    ScriptedModel,
    calling,
    open_memory,
    picture,
)
from tests.helpers import image_block, overlap, serving

pytestmark = pytest.mark.contract

HOSTILE = "=1+1<script>document.title='run'</script><img src=x>"
THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def catalog(memory, shop):
    loaded = Catalog(memory, "shop")
    assert loaded.load(shop / "catalog.csv").added == ["007", "C-1", "B"]
    return loaded


def skus(matches):
    return [match.sku for match in matches]


def test_a_catalog_photo_costs_one_pass_and_is_not_a_thing_seen(memory, shop, encoder, monkeypatch):
    monkeypatch.setattr("tests.fakes.BlobDetector.propose", None)
    catalog = Catalog(memory, "shop")
    catalog.load(shop / "catalog.csv")
    assert len(catalog.load(shop / "catalog.csv").unchanged) == encoder.passes == 3
    assert (memory.sources(), memory.find("apple")) == ([], [])


def test_every_product_in_a_photo_is_found_with_its_columns(catalog):
    found = {m.sku: m for m in catalog.match(picture(apple=LEFT, cup=RIGHT))}
    assert {sku: match.attributes for sku, match in found.items()} == {
        "007": {"price": "1"},
        "C-1": {"price": "2"},
    }
    assert min(overlap(found["007"].box, LEFT), overlap(found["C-1"].box, RIGHT)) > 0.8
    assert catalog.match(picture(cactus=LEFT)) == []
    assert len(catalog.match(picture(cactus=LEFT), 3, min_score=0)) == 3


def test_reloading_updates_in_place_and_retires(catalog, shop, encoder):
    (shop / "next.csv").write_text("SKU;Name;price;Image\n7;apple;9;apple.png\nc-1;cup;2;cup.png")
    report = catalog.load(shop / "next.csv", retire=True)
    assert (report.added, report.updated, report.unchanged, report.retired) == (
        [],
        ["007"],
        ["C-1"],
        ["B"],
    )
    assert catalog.product("007").attributes == {"price": "9"}
    assert catalog.load(shop / "catalog.csv").updated == ["007", "B"]
    assert encoder.passes == 3


def test_a_bad_row_or_photo_loses_nothing(catalog, shop):
    (shop / "apple.png").write_bytes(b"cut off")
    (shop / "next.csv").write_text(
        "sku,name,price,image\n007,apple,1,apple.png\nB,ban,ana,3,banana.png"
    )
    report = catalog.load(shop / "next.csv", retire=True)
    assert (report.retired, len(report.failed)) == ([], 3)
    assert catalog.compare("007", "B").likeness[0].picture is not None


def test_urls_are_fetched_once_and_a_failed_one_is_tried_again(memory, tmp_path):
    asked = []

    def respond(path, body):
        asked.append(path)
        failing = path == "/cup" and asked.count(path) == 1
        return 503 if failing else 200, {}, encode(picture(**{path[1:]: WHOLE}), "PNG")

    catalog = Catalog(memory, "shop")
    with serving(respond) as host:
        rows = [
            json.dumps({"id": n, "image": f"http://{host}/{t}"})
            for n, t in enumerate(["apple", "cup"])
        ]
        (tmp_path / "feed.jsonl").write_text("\n".join(rows))
        assert "503" in catalog.load(tmp_path / "feed.jsonl").failed[0].reason
        assert catalog.load(tmp_path / "feed.jsonl").updated == ["1"]
    assert sorted(asked) == ["/apple", "/cup", "/cup"]
    assert skus(catalog.match(picture(cup=LEFT))) == ["1"]


def test_a_folder_per_product(memory, shop, tmp_path):
    with pytest.raises(RoverError, match="holds the table"):
        Catalog(memory, "shop").load(shop)
    (shop / "catalog.csv").unlink()
    (shop / "mug").mkdir()
    (shop / "cup.png").rename(shop / "mug" / "front.png")
    assert sorted(Catalog(memory, "shop").load(shop).added) == ["apple", "banana", "mug"]


@pytest.mark.parametrize("with_box", [False, True])
def test_feedback_is_learned_at_once_and_undone(catalog, with_box):
    place = LEFT if with_box else WHOLE
    photo = picture(cactus=place)
    later = picture(cactus=place, serial=3)
    feedback = catalog.confirm(photo, "B", box=LEFT if with_box else None)
    assert skus(catalog.match(later)) == ["B"]
    assert skus(catalog.match(picture(apple=place))) == ["007"]
    catalog.undo(feedback)
    assert catalog.match(later) == []
    (wrong,) = catalog.match(photo := picture(apple=place))
    for said, then in (("C-1", ["C-1"]), (None, [])):
        catalog.confirm(photo, said, box=wrong.box if with_box else None)
        assert skus(catalog.match(photo, 1)) == then
    catalog.undo()
    assert skus(catalog.match(photo, 1)) == ["C-1"]


def test_forgetting_reaches_feedback_and_catalogs(catalog, memory, tmp_path):
    picture(cactus=LEFT).save(photo := tmp_path / "customer.png")
    catalog.confirm(photo, "B")
    assert memory.forget(photo) == [str(photo)]
    assert catalog.match(photo) == []
    memory.forget(namespace="default")
    with pytest.raises(RoverError, match="no catalog called shop"):
        catalog.match(photo)


def test_a_catalog_survives_a_new_encoder_without_its_files(catalog, shop, tmp_path):
    catalog.confirm(picture(cactus=LEFT), "B", box=LEFT)
    shop.rename(tmp_path / "moved")
    with open_memory(tmp_path / "memory", encoder=ColourEncoder(2)) as memory:
        memory.reembed()
        assert skus(Catalog(memory, "shop").match(picture(cactus=LEFT))) == ["B"]
        assert skus(Catalog(memory, "shop").match(picture(cup=LEFT))) == ["C-1"]


def test_comparisons_duplicates_and_hostile_names(catalog, shop, tmp_path):
    (shop / "more.csv").write_text(f"sku,name,price,image\nX,{HOSTILE},2,cup.png")
    catalog.load(shop / "more.csv")
    assert [(pair.first, pair.second) for pair in catalog.duplicates()] == [("C-1", "X")]
    compared = catalog.compare("X", "apple")
    assert compared.differences == {"price": ["2", "1"]}
    with catalog.report(compared, tmp_path / "r.csv").open(encoding="utf-8-sig") as file:
        assert [*csv.reader(file)][1] == ["name", f"'{HOSTILE}", "apple"]
    page = rendered(catalog.report(compared, tmp_path / "r.html"))
    assert HOSTILE in page.text
    assert (page.title, page.scripts, page.pictures) == ("Products side by side", 0, 2)


def test_an_audit_lists_what_is_missing_and_forbidden(filled, shop, photos, tmp_path):
    (shop / "brands.csv").write_text("brand,file_name\napple,apple.png\nbanana,banana.png")
    brands = Catalog(filled, "brands")
    brands.load(shop / "brands.csv")
    audit = brands.audit(required="apple", forbidden=["banana"], thorough=True)
    assert audit.checked == filled.sources()
    assert "missing" in brands.report(audit, tmp_path / "audit.csv").read_text()
    with pytest.raises(RoverError, match="no product Acme"):
        brands.audit(required="Acme")
    things = Catalog(filled, "things")
    things.load(shop / "catalog.csv")
    audit = things.audit(required="007", forbidden="B")
    shelf = str(photos / "shelf.png")
    assert (audit.missing, audit.forbidden) == ({shelf: ["007"]}, {shelf: ["B"]})
    assert len(audit.found["007"]) == 2


def test_the_graph_pauses_on_doubt_and_learns(catalog, memory, shop):
    (shop / "more.csv").write_text("sku,name,price,image\nC-2,cup,5,cup.png")
    graph = catalog_graph(CatalogTool(memory=memory, roots=[shop]), checkpointer=InMemorySaver())
    assert "1 added" in graph.invoke({"messages": ["load more.csv"]}, THREAD)["messages"][-1].text
    asking = {"messages": [{"role": "user", "content": [image_block(picture(cup=LEFT))]}]}
    (pause,) = graph.invoke(asking, THREAD)["__interrupt__"]
    assert pause.value["match"]["alternatives"][0] == "C-2"
    (again,) = graph.invoke(Command(resume="C-9"), THREAD)["__interrupt__"]
    assert "no product C-9" in again.value["question"]
    assert 'shows "C-2"' in graph.invoke(Command(resume="C-2"), THREAD)["messages"][-1].text
    state = graph.invoke(asking, THREAD)
    assert "__interrupt__" not in state
    assert state["messages"][-2].artifact["evidence"][0]["attributes"] == {"price": "5"}


def test_a_chat_model_uses_a_shared_catalog_without_writing_to_it(catalog, memory, photos, shop):
    tool = CatalogTool(memory=memory, namespace="ann", shared="default", roots=[photos])
    request = {"action": "confirm", "source": "shelf.png", "skus": ["unknown"]}
    requests = [
        request,
        {"action": "match", "source": "shelf.png"},
        {"action": "load", "source": str(shop)},
    ]
    model = ScriptedModel(replies=[calling(one, tool="catalog") for one in requests], received=[])
    results = catalog_graph(tool, model).invoke({"messages": ["Go."]})["messages"][2::2]
    assert "unknown, not in the catalog" in results[1].text
    assert "outside the allowed folders" in results[2].text
    assert skus(catalog.match(photos / "shelf.png")) == ["B"]


@pytest.mark.folder_only
def test_the_commands(fake_models, shop, photos, tmp_path):
    def run(*words):
        result = CliRunner().invoke(app, ["catalog", *map(str, words), "-m", tmp_path / "m"])
        assert result.exit_code == 0, result.exception
        return result.stdout

    assert "3 added" in run("load", shop / "catalog.csv", "--column", "sku=name")
    found = json.loads(run("match", photos, "--json", "-o", tmp_path / "r.html"))["matches"]
    assert found[str(photos / "shelf.png")][0]["sku"] == "banana"
    run("confirm", photos / "shelf.png", "unknown")
    assert "unknown" in run("match", photos / "shelf.png")
    assert "Undone" in run("undo")
    assert "price" in run("compare", "apple", "cup")
    assert "No listings" in run("duplicates")
    assert "banana" in run("products")


@pytest.mark.weights
def test_real_photos_are_matched_and_a_stranger_is_unknown(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    cup, rocket = (
        Image.fromarray(pixels()).resize((400, 300)) for pixels in (samples.coffee, samples.rocket)
    )
    cup.save(folder / "espresso cup.png")
    rocket.save(folder / "model rocket.png")
    shelf = Image.new("RGB", (800, 300))
    shelf.paste(ImageOps.mirror(cup))
    shelf.paste(ImageOps.mirror(rocket), (400, 0))
    with VisualMemory(tmp_path / "memory") as memory:
        catalog = Catalog(memory, "shop")
        catalog.load(folder)
        sides = {m.sku: (m.box.x0 + m.box.x1) / 2 > 400 for m in catalog.match(shelf)}
        assert sides == {"espresso cup": False, "model rocket": True}
        assert catalog.match(samples.chelsea()) == []


@pytest.mark.weights
def test_real_logos_are_audited(data, tmp_path):
    with (data / "logos" / "queries.csv").open() as file:
        photos = {
            row["brand"]: str(data / "logos" / row["file_name"]) for row in csv.DictReader(file)
        }
    lines = (
        (data / "logos" / "catalog.csv").read_text().replace("catalog/", f"{data}/logos/catalog/")
    )
    (tmp_path / "brands.csv").write_text("\n".join(lines.splitlines()[:4]))
    with VisualMemory(tmp_path / "memory") as memory:
        brands = Catalog(memory, "brands")
        brands.load(tmp_path / "brands.csv")
        memory.remember([photos["BMW"], photos[""]])
        audit = brands.audit(required="BMW")
    assert (list(audit.found), audit.missing) == (["BMW"], {photos[""]: ["BMW"]})
