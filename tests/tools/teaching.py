from rover_agent.perception.few_shot import training
from tests.fakes import LEFT, MIDDLE, RIGHT, picture
from tests.helpers import vary


def barely_train(monkeypatch):
    """For tests of what reaches the memory, which do not depend on how well it learns."""
    vary(monkeypatch, training.TRAINING, steps=10, trial_steps=10)


def label_folder(folder):
    """YOLO labels of a blue "mug" in two pictures, and one label file that cannot be read."""
    folder.mkdir()
    (folder / "classes.txt").write_text("mug\n")
    for serial, box in enumerate([MIDDLE, RIGHT]):
        picture(apple=LEFT, cup=box, serial=serial + 1).save(folder / f"{serial}.png")
        x0, y0, x1, y1 = box
        shares = [(x0 + x1) / 640, (y0 + y1) / 480, (x1 - x0) / 320, (y1 - y0) / 240]
        (folder / f"{serial}.txt").write_text(f"0 {' '.join(map(str, shares))}\n")
    picture(serial=9).save(folder / "broken.png")
    (folder / "broken.txt").write_text("0 0.5 0.5\n")
    return folder
