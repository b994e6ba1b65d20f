"""The attributes that can be checked. Within a group, each value is a rival of the others."""

COLOURS = (
    *("black", "white", "grey", "brown", "red", "orange"),
    *("yellow", "green", "blue", "purple", "pink"),
)
MATERIALS = (
    *("wooden", "metal", "plastic", "glass", "ceramic", "leather"),
    *("fabric", "paper", "stone", "wicker", "rubber"),
)
PATTERNS = ("plain", "striped", "checked", "spotted", "floral", "camouflage")
STATES = (
    ("open", "closed"),
    ("empty", "full"),
    ("clean", "dirty"),
    ("broken", "intact"),
    ("switched on", "switched off"),
    ("wet", "dry"),
    ("whole", "sliced"),
    ("standing", "sitting", "lying", "walking", "running", "jumping"),
)
# Garments compete with those worn in the same place.
GARMENTS = (
    ("shirt", "jacket", "sweater", "dress", "suit", "vest", "apron"),
    ("trousers", "shorts", "skirt"),
    ("hat", "helmet"),
    ("glasses",),
    ("tie", "scarf"),
    ("gloves",),
    ("shoes", "boots"),
)
