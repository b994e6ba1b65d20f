def test_same_and_a_count_of_different_objects(cli, fake_models, photos):
    cli("remember", photos)
    first, second = (hit["id"] for hit in cli("find", "cup", "--json").json["evidence"])
    assert cli("same", first, f"#{second}").out.startswith("Yes (score")
    assert cli("same", first, first, "--json").json == {"verdict": "yes", "score": 1.0}
    assert "no evidence #999" in cli("same", first, 999).err
    assert "Different" in cli("inventory", "--distinct").out
    kinds = cli("inventory", "--distinct", "--json").json["inventory"]
    assert {kind["name"]: kind["distinct"]["estimate"] for kind in kinds}["cup"] == 1
