"""Runs the examples in docstrings, the README, docs/ and examples/."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import sklearn.datasets
import sklearn.ensemble
import sklearn.tree
from matplotlib.image import imread

import mpesr

ROOT = Path(__file__).parent.parent
MODULES = [
    importlib.import_module(module_info.name)
    for module_info in pkgutil.walk_packages(mpesr.__path__, "mpesr.")
]
DOCTEST_GLOBALS = {"mpesr": mpesr, "np": np, "sklearn": sklearn}
DOCTESTS = [
    test
    for module in MODULES
    for test in doctest.DocTestFinder().find(module, extraglobs=DOCTEST_GLOBALS)
    if test.examples
]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_docstring_examples_pass(test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not doctest.DocTestRunner().run(test).failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_blocks_print_documented_output(page, tmp_path, monkeypatch, capsys):
    """Each python block prints exactly the text block that follows it, or nothing if none does."""
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for code, expected_output in re.findall(
        r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", page.read_text("utf-8"), re.S
    ):
        exec(code, namespace)
        assert capsys.readouterr().out == expected_output


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Return a function that runs `examples/NAME.py` in `tmp_path` and returns its stdout."""

    def run_script(name):
        script = str(ROOT / "examples" / f"{name}.py")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", [script])
        runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out

    return run_script


def test_every_example_has_a_test():
    expected = {f"test_example_{script.stem}" for script in ROOT.glob("examples/*.py")}
    assert {name for name in globals() if name.startswith("test_example_")} == expected


def test_example_quickstart(run_example):
    frontier_text, tree_text = run_example("quickstart").split("\n\n")
    rows = [line.split() for line in frontier_text.splitlines()[1:-1]]
    (selected_row,) = [row for row in rows if "<-" in row]
    # One leaf predicts "benign", and misclassifies the 212 malignant rows; the risk adds the
    # Brier score.
    error = 212 / 569
    assert float(rows[0][1]) == pytest.approx(error + 2 * error * (1 - error), abs=1e-4)
    assert float(selected_row[2]) == min(float(row[2]) for row in rows)
    assert float(selected_row[4]) < 0.08
    leaf_row_counts = [int(count) for count in re.findall(r"-> \w+  \((\d+) row", tree_text)]
    assert len(leaf_row_counts) == int(selected_row[0])
    assert sum(leaf_row_counts) == 569
    assert tree_text.splitlines()[1].startswith("|-- worst radius <= 16.8 ")


def test_example_filter_bank(run_example, tmp_path):
    results = re.findall(r"test error ([\d.]+)%, edges \[(.*)\]", run_example("filter_bank"))
    (uniform_error, uniform_edges), (selected_error, selected_edges) = [
        (float(error), [float(edge) for edge in edges.split()]) for error, edges in results
    ]
    assert uniform_edges == list(range(500, 4000, 500))
    # Only the selected bank separates the resonances at 590 Hz and 660 Hz.
    assert any(590 < edge < 660 for edge in selected_edges)
    assert selected_error < 10
    assert uniform_error > 25
    assert imread(tmp_path / "filter_bank.png").std() > 0


def test_example_prune_a_clustering(run_example):
    lines = run_example("prune_a_clustering").splitlines()
    n_clusters, height_cut_risk, optimal_risk = np.loadtxt(lines, skiprows=1, unpack=True)
    assert n_clusters.tolist() == [5, 10, 20, 40]
    assert (np.diff(optimal_risk) < 0).all()
    assert 0 < optimal_risk[0] <= height_cut_risk[0]
    assert (optimal_risk[1:] < 0.95 * height_cut_risk[1:]).all()


def test_example_tradeoff_figures(run_example, tmp_path):
    lines = run_example("tradeoff_figures").splitlines()
    assert [line.split()[0] for line in lines] == ["100", "10,000", "1,000,000"]
    small, medium, large = (
        [int(dimension) for dimension in re.findall(r"(\d+): \d+%", line)] for line in lines
    )
    # The selected dimension increases with the sample size.
    assert max(small) <= 2 < min(medium)
    assert max(medium) < 8 <= min(large)
    assert imread(tmp_path / "tradeoff.png").std() > 0


def test_reference_lists_every_public_name():
    sections = re.findall(
        r"^## `([\w.]+)`\n(.*?)(?=^## |\Z)",
        (ROOT / "docs/reference.md").read_text("utf-8"),
        re.S | re.M,
    )
    listed = {name: sorted(re.findall(r"^\| `(\w+)`", body, re.M)) for name, body in sections}
    exports = [getattr(mpesr, name) for name in mpesr.__all__]
    public_modules = [mpesr, *filter(inspect.ismodule, exports)]
    assert listed == {module.__name__: sorted(module.__all__) for module in public_modules}
    assert {page.stem for page in ROOT.glob("docs/api/*.rst")} == set(listed)


def test_links_and_cited_tests_exist():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
    for file, test in re.findall(
        r"`([\w/]+\.py)(?:::(\w+))?`", (ROOT / "docs/theory.md").read_text("utf-8")
    ):
        assert f"def {test}" in (ROOT / "tests" / file).read_text("utf-8")
