"""The notebook, the pytest file and the CI recipe, each run as its user would."""

import re
import shutil

import nbformat
from nbclient import NotebookClient

from tests.helpers import ROOT, shell

TESTING = ROOT / "examples" / "testing"


def test_the_notebook_runs_in_jupyter(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    array, report, frame = (output.data for output in outputs if output.output_type == "execute_result")
    assert "float32" in array["text/plain"]
    assert report["text/html"].count(">pass<") == frame["text/plain"].count("pass") == 3


def test_the_ci_recipes_steps_pass_and_a_wrong_kernel_fails_them(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    tests, manifests = re.findall(r"run: ((?:pytest|gpuprof) .*)", (TESTING / "github-actions.yml").read_text())
    assert "2 passed" in shell(tests, tmp_path).stdout
    assert shell(manifests, tmp_path).returncode == 0

    test = tmp_path / "examples" / "testing" / "test_silu.py"
    test.write_text(test.read_text().replace("exp(-x[id.x])", "exp(x[id.x])"))
    done = shell(f"{tests} -k 1000", tmp_path)
    assert done.returncode == 1
    assert re.search(r"^E .*of 1,000 elements wrong", done.stdout, re.MULTILINE)
