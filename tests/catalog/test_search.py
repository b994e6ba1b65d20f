from decimal import Decimal

import pytest

from rover_agent import Catalog, CatalogTool, RoverError
from rover_agent.catalog.conditions import where_of, without_price_words
from rover_agent.tabular.amounts import amount_of
from tests.tools.calls import call

LISTING = """\
SKU;Name;Brand;Price;Size;EAN;Tags;Description
O-1;Oat milk;Oatly;2,49 €;1 l;7394376616037;vegan, drink;
O-2;Barista oat milk;Oatly;3,- €;750 ml;;vegan;
M-1;Whole milk;Arla;€ 1,19;1,5 l;42100005264;drink;
Y-1;Crème fraîche;Arla;0,99 €;2 dl;;;It is made of the milk of cows that graze outside all summer
K-1;Espresso machine;Acme;1.299,00 €;;;;
N-1;Oat cookies;Acme;on request;;;;
"""


@pytest.fixture
def load(memory, tmp_path):
    def loaded(listing):
        (tmp_path / "shop.csv").write_text(listing, "utf-8")
        catalog = Catalog(memory, "shop")
        catalog.load(tmp_path / "shop.csv")
        return catalog

    return loaded


@pytest.fixture
def grocer(load):
    return load(LISTING)


def skus(hits):
    return sorted(hit.sku for hit in hits)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("2,49 €", "2.49"),
        ("€2.49", "2.49"),
        ("2€49", "2.49"),
        ("12:90 kr", "12.9"),
        ("3,\N{EN DASH}", "3"),
        ("Fr. 1'299.50", "1299.5"),
        ("1\N{NO-BREAK SPACE}299,00 zł", "1299"),
        ("$1,299.00", "1299"),
        ("1.299.000", "1299000"),
        ("Rs.1,29,999", "129999"),
        ("0,125", "0.125"),
        ("15.00 USD", "15"),
        ("-3", "-3"),
        ("-$3", "-3"),
        ("$ - 3.00", "3"),
        ("$.99", "0.99"),
    ],
)
def test_numbers_as_shops_write_them(cell, value):
    assert amount_of(cell).values(None) == {Decimal(value)}


@pytest.mark.parametrize("cell", ["", "free", "2 x 250 ml", "1.2.3", "2027-01-31"])
def test_other_cells_have_no_number(cell):
    assert amount_of(cell) is None


def test_words_and_a_bound(grocer):
    (hit,) = grocer.search("oat milk", where={"price": {"max": 2.99}})
    assert (hit.sku, hit.sure, hit.attributes["Price"]) == ("O-1", True, "2,49 €")
    assert skus(grocer.search("oat milk", where={"price": {"max": 3}})) == ["O-1", "O-2"]
    assert skus(grocer.search("oat milk under 3 euros")) == ["O-1"]


@pytest.mark.parametrize(
    ("query", "words", "bounds"),
    [
        ("milk under €3", "milk", {"below": "€3"}),
        ("milk for less than 2,50 € from Arla", "milk from Arla", {"below": "2,50 €"}),
        ("wine between 5 and 10 dollars", "wine", {"min": "5", "max": "10 dollars"}),
        ("milk not more than 3 euros", "milk", {"max": "3 euros"}),
        ("milk no less than 3 euros", "milk", {"min": "3 euros"}),
        ("puzzle for kids under 5", "puzzle for kids under 5", {}),
        ("shoes over 50", "shoes", {"above": "50"}),
        ("rice over 2 kg", "rice over 2 kg", {}),
        ("under armour shirt", "under armour shirt", {}),
    ],
)
def test_a_price_in_the_words(query, words, bounds):
    assert without_price_words(query) == (words, bounds)


def test_a_word_in_a_description_or_misspelt_is_not_sure(grocer):
    *named, described = grocer.search("milk")
    assert skus(named) == ["M-1", "O-1", "O-2"] and all(hit.sure for hit in named)
    assert (described.sku, described.sure, described.unchecked) == ("Y-1", False, ("milk",))
    assert [(hit.sku, hit.sure) for hit in grocer.search("expresso")] == [("K-1", False)]
    assert [(hit.sku, hit.sure) for hit in grocer.search("CREME fraiche")] == [("Y-1", True)]
    assert skus(grocer.search("cookie")) == ["N-1"]
    assert grocer.search("hammer") == []


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"brand": "oatly"}, ["O-1", "O-2"]),
        ({"Brand": ["Oatly", "arla"], "tags": "drink"}, ["M-1", "O-1"]),
        ({"price": 2.49}, ["O-1"]),
        ({"price": "2.49 EUR"}, ["O-1"]),
        ({"price": {"min": "1.000,00 €"}}, ["K-1"]),
        ({"price": {"above": 1.19, "below": 3}}, ["O-1"]),
        ({"size": {"min": "1 l"}}, ["M-1", "O-1"]),
        ({"sku": "o-2"}, ["O-2"]),
        ({"sku": 1}, []),
        ({"sku": "O-1"}, ["O-1"]),
        (where_of(["brand!=Oatly", "brand != Acme"]), ["M-1", "Y-1"]),
        ({"tags": None}, ["K-1", "N-1", "Y-1"]),
    ],
)
def test_filters_on_any_column(grocer, where, expected):
    assert skus(grocer.search(where=where)) == expected


def test_a_cell_that_is_no_number_is_left_out_with_a_warning(grocer, caplog):
    assert "N-1" not in skus(grocer.search("oat", where={"price": {"min": 0}}))
    assert '"on request"' in caplog.text


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"colour": "red"}, 'no column "colour". Its columns are'),
        ({"price": {"most": 3}}, "min, max, above, below"),
        ({"price": {"max": "cheap"}}, "must be a number"),
        ({"price": {"max": "3 dollars"}}, "cannot be compared"),
        ({"size": {"max": 1}}, "with a unit"),
        ({"brand": {"max": 3}}, "holds no numbers"),
        ("price<3", "must be a dict"),
    ],
)
def test_a_filter_that_cannot_apply_is_refused(grocer, where, message):
    with pytest.raises(RoverError, match=message):
        grocer.search("milk", where=where)


def test_a_column_settles_its_own_decimal_mark(load):
    unclear = "sku;name;price\nA;desk;1.299\nB;lamp;40\n"
    with pytest.raises(RoverError, match=r'"1\.299"'):
        load(unclear).search(where={"price": {"max": 50}})
    assert skus(load(unclear).search(where={"price": {"max": 5000}})) == ["A", "B"]
    assert skus(load(f"{unclear}C;pen;2,50\n").search(where={"price": {"max": 50}})) == ["B", "C"]


def test_one_variant_must_meet_all_the_filters(load):
    catalog = load(
        "Handle,Title,Option1 Value,Variant SKU,Variant Price,Variant Barcode\n"
        "mug,Mug,Small,MUG-S,5.00,'7394376616037\nmug,,Large,MUG-L,9.00,\n"
    )
    assert skus(catalog.search("mug under 6")) == ["mug"]
    assert catalog.search(where={"Option1 Value": "Large", "price": {"max": 6}}) == []
    assert catalog.product("7394376616037").sku == "mug"


@pytest.mark.parametrize("code", ["042100005264", "0042100005264", "04252614", "M-1"])
def test_lookup_by_any_spelling_of_a_barcode(grocer, code):
    assert grocer.product(code).sku == "M-1"
    assert [(hit.sku, hit.sure) for hit in grocer.search(code)] == [("M-1", True)]


def test_conditions_as_a_model_writes_them():
    where = where_of(["price < 3", "price>=1", "brand=Oatly", "brand=Arla"])
    assert where == {"price": {"below": "3", "min": "1"}, "brand": ["Oatly", "Arla"]}
    with pytest.raises(RoverError, match="is no condition"):
        where_of(["cheap"])


@pytest.mark.usefixtures("grocer")
def test_the_tool_searches_and_looks_up(memory):
    tool = CatalogTool(memory=memory)
    found = call(tool, action="search", query="oat milk", where=["price<3"])
    assert '"O-1" "Oat milk"' in found.content and "2,49 €" in found.content
    assert [product["sku"] for product in found.artifact["products"]] == ["O-1"]
    assert "No product" in call(tool, action="search", query="hammer").content
    looked_up = call(tool, action="lookup", skus=["7394376616037", "nothing"])
    assert '"Oat milk"' in looked_up.content and "no product nothing" in looked_up.content


def test_a_name_with_a_number_in_it_is_no_amount(load):
    catalog = load("sku,name\nA1X,Oat milk 1 l\nB1X,Whole milk 1 l\n")
    assert skus(catalog.search(where={"name": "Oat milk 1 l"})) == ["A1X"]
    assert skus(catalog.search(where={"sku": "A1X"})) == ["A1X"]


def test_a_heading_gives_its_cells_their_unit(load):
    catalog = load("sku,name,Weight (g),Price (USD),Depth\nA,rice,500,2,3\nB,flour,2000,4,5\n")
    assert skus(catalog.search(where={"weight": {"max": "1 kg"}})) == ["A"]
    assert skus(catalog.search("under $3")) == ["A"]
    with pytest.raises(RoverError, match="cannot be compared"):
        catalog.search("under 300 yen")
    with pytest.raises(RoverError, match="does not say its unit"):
        catalog.search(where={"depth": {"max": "1 m"}})


def test_a_denied_word_is_not_sure(load):
    catalog = load("sku,name,tags\nA,bread,gluten-free\nB,milk,not organic\n")
    assert not any(
        hit.sure for query in ("gluten", "organic milk") for hit in catalog.search(query)
    )
    assert [(hit.sku, hit.sure) for hit in catalog.search("gluten free bread")] == [("A", True)]
    with pytest.raises(RoverError, match="no letter"):
        catalog.search("???")


def test_an_odd_price_leaves_out_only_its_product_and_the_agent_is_told(load, memory):
    catalog = load("sku;name;price\nA;milk;0,55 €\nB;banana;1,99 €/kg\nC;lime;$1\nD;tea;4 €\n")
    for hits in (catalog.search("under 60 cents"), catalog.search("under 3 euros")):
        assert skus(hits) == ["A"] and '"$1", "1,99 €/kg"' in hits.warnings[0]
    reply = call(CatalogTool(memory=memory), action="search", query="lime", where=["price<2"])
    assert '"$1"' in reply.content
