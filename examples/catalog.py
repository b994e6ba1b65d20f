"""Match photos to a catalog, with a person deciding the doubtful ones. No API key is needed.

python examples/catalog.py                        # on a small shop made of sample photos
python examples/catalog.py products.csv photos/   # on your own table, feed or folder
"""

import argparse
from pathlib import Path

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.memory import InMemorySaver
from PIL import Image, ImageOps
from skimage import data
from terminal import converse

from rover_agent import Catalog, CatalogTool, Match, VisualMemory, catalog_graph


def sample_shop(folder: Path) -> tuple[Path, Path]:
    """Write a catalog of three products and two photos to match, and return where they are."""
    photos = folder / "photos"
    photos.mkdir(parents=True, exist_ok=True)
    stock = {
        "Espresso cup": data.coffee(),
        "Model rocket": data.rocket(),
        "Old coins": data.coins(),
    }
    rows = ["sku,name,price,image"]
    for number, (name, pixels) in enumerate(stock.items(), start=1):
        Image.fromarray(pixels).save(folder / f"{number}.png")
        rows.append(f"00{number},{name},{9 * number}.50,{number}.png")
    (folder / "catalog.csv").write_text("\n".join(rows))
    cropped_cup = Image.fromarray(data.coffee()[20:, 60:520])
    ImageOps.mirror(cropped_cup).save(photos / "customer.jpg")
    Image.fromarray(data.chelsea()).save(photos / "cat.jpg")
    return folder / "catalog.csv", photos


def matches_by_photo(messages: list[BaseMessage]) -> dict[str, list[Match]]:
    """Collect the tool's results from a conversation. An unknown photo has no matches."""
    found: dict[str, list[Match]] = {}
    for message in messages:
        artifact = getattr(message, "artifact", None) or {}
        for photo in artifact.get("unknown", ()):
            found[photo] = []
        for match in artifact.get("evidence", ()):
            found.setdefault(match["source"], []).append(Match(**match))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", nargs="?", type=Path)
    parser.add_argument("photos", nargs="?", type=Path)
    parser.add_argument("--model", help="a chat model, as PROVIDER:MODEL")
    options = parser.parse_args()
    if options.catalog and not options.photos:
        parser.error("give the photos to match too")
    if options.catalog:
        name = "shop"
        listing = options.catalog
        photos = options.photos
    else:
        name = "sample"
        listing, photos = sample_shop(Path("rover-samples/shop"))
    with VisualMemory("rover-memory") as memory:
        catalog = Catalog(memory, name)
        for failure in catalog.load(listing).failed:
            print(failure.reason)
        tool = CatalogTool(memory=memory, catalog=name, roots=[photos])
        agent = catalog_graph(tool, options.model, checkpointer=InMemorySaver())
        state = converse(agent, f"match {photos}")
        found = matches_by_photo(state["messages"])
        print("The report is in", catalog.report(found, "rover-reports/matches.html"))
        if photo := next((photo for photo, matches in found.items() if matches), None):
            converse(agent, f"How much is {photo}?")


if __name__ == "__main__":
    main()
