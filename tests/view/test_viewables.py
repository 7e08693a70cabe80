"""The mechanism by which anything shows, and the model that both ends share."""

import runpy
from pathlib import Path

import flyte_nb as fnb
from flyte_nb.view import outline
from flyte_nb.view.bundles import bundle_of
from flyte_nb.view.model import MIME_TYPE
from flyte_nb.view.queries import Session
from flyte_nb.view.rendering import tree_text
from flyte_nb.view.snippets import CodeOrigin
from flyte_nb.view.viewable import LazyMembers, Viewable, add_offer


def test_the_front_ends_model_is_written_from_ours():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/write_model.py"))
    for module, target in script["TARGETS"].items():
        assert target.read_text() == script["source"](module), "run scripts/write_model.py"


class Shelf(Viewable):
    def __init__(self, size):
        self.size, self.opened = size, []

    def describe(self, node):
        node["type"], node["preview"] = "Shelf", "of boxes"

    def members(self):
        return LazyMembers(range(self.size), lambda number: Box(self, number))


class Box(Viewable):
    reads = True

    def __init__(self, shelf, number):
        self.shelf, self.number = shelf, number

    def describe(self, node):
        node["type"], node["opens"] = "Box", True

    def members(self):
        if self.number == 1:
            raise fnb.UnreadableDataError("it is stuck")
        self.shelf.opened.append(self.number)
        return {"label": fnb.to_literal(f"box {self.number}")}


def test_an_inline_view_reads_a_few_members_and_outlives_a_damaged_one():
    shelf = Shelf(10**9)
    text = tree_text(outline.static_view(shelf))
    assert sorted(shelf.opened) == [0, *range(2, outline.LOOKS)]
    for part in ("label: str  'box 2'", "it is stuck", "999,999,980 more left out"):
        assert part in text


def test_paths_search_and_code_go_through_any_viewable():
    session = Session(Shelf(300), None, lambda steps: CodeOrigin(f"shelf[{steps[0]}]", steps[1:]))
    assert session.answer({"op": "children", "offset": 290})["children"][-1]["opens"]
    assert session.answer({"op": "detail", "path": "[250].label"})["text"] == "box 250"
    assert "no member 300" in session.answer({"op": "detail", "path": "[300]"})["error"]
    reply = session.answer({"op": "search", "text": "BOX 299"})
    while not reply["done"]:
        reply = session.answer({"op": "search", "text": "BOX 299", "resume": True})
    assert [match["path"] for match in reply["matches"]] == ["[299].label"]
    assert "shelf[7].value('label')" in session.answer({"op": "code", "path": "[7].label"})["code"]


class Cupboard(Shelf):
    def look(self, node, closely):
        add_offer(node, "Open the top box", 2)


def test_an_offer_leads_to_a_member_live_and_in_a_saved_view():
    session = Session(Cupboard(3), None, lambda steps: CodeOrigin(None, steps))
    assert session.answer({"op": "detail"})["node"]["offers"] == [("Open the top box", "[2]")]
    saved = bundle_of(outline.static_view(Cupboard(3)))[MIME_TYPE]["root"]
    assert saved["offers"] == [("Open the top box", "[2]")]
    assert [child["path"] for child in saved["children"]] == ["", "", "[2]"]
