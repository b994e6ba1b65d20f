import nbformat
import pytest
from nbclient import NotebookClient

from tests.helpers import ROOT


@pytest.mark.weights
@pytest.mark.parametrize("name", ["evaluate_edits", "evaluate_memory"])
def test_a_notebook_runs_and_draws(name, tmp_path):
    notebook = nbformat.read(ROOT / "examples" / f"{name}.ipynb", 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())]
    assert sum("image/png" in data for data in shown) >= 2
