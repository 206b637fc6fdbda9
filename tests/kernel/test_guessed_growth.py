import tomllib

import numpy as np
import pytest

import gpuprof
from gpuprof.api import authoring, service
from gpuprof.api.options import Request

HEAD = """@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
struct Job { count: u32 }
@group(0) @binding(2) var<uniform> job: Job;
var<workgroup> tile: array<f32, 8>;
"""
GUARD = "if i >= job.count { return; }"


def bare(project, *bodies):
    entry = "@compute @workgroup_size(64) fn main{}(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x; {} }}\n"
    return project.write("k.wgsl", HEAD + "".join(entry.format(*each) for each in enumerate(bodies)))


def simulated(kernel, n=100, **options):
    return gpuprof.check(kernel, adapter="simulator", params={"n": n}, **options)


def notes(result):
    return [diagnostic.message for diagnostic in result.diagnostics if diagnostic.severity == "note"]


def strays(result):
    return [fault.variable for fault in result.faults if fault.code == "out-of-bounds"]


def test_each_case_of_a_sweep_grows_to_its_own_largest_index(project):
    small, large = simulated(bare(project, f"{GUARD} y[i] = x[i * i];"), [10, 200]).results
    assert not strays(small) + strays(large)
    assert "x from 10 to 82 elements (line 6)" in notes(small)[0]
    assert "x from 200 to 39,602 elements (line 6)" in notes(large)[0]


def test_an_index_between_the_edges_counts_once_an_edge_has_strayed(project):
    (result,) = simulated(bare(project, f"{GUARD} y[i] = x[select(i + 1, 9000, i == 700)];"), 4096).results
    assert "x from 4,096 to 9,001" in notes(result)[0]


def test_an_index_that_is_read_from_a_grown_buffer_takes_another_round(project):
    body = f"{GUARD} y[i + 100 * u32(x[i + 100] != 0)] = 1;"
    (result,) = simulated(bare(project, body)).results
    (note,) = notes(result)
    assert "x from 100 to 200 elements (line 6), y from 100 to 200" in note
    assert not strays(result)


@pytest.mark.parametrize(
    ("body", "variable"),
    [
        ("y[i] = 1;", "y"),
        (f"{GUARD} y[i] = x[i - 1] + x[i + 1];", "x"),
        ("if i < arrayLength(&x) { y[i] = x[i + 1]; }", "x"),
        (f"{GUARD} y[i] = x[i + 20000000];", "x"),
        (f"{GUARD} y[i] = tile[i];", "tile"),
    ],
)
def test_what_no_length_should_mend_stays_a_warning(project, body, variable):
    (result,) = simulated(bare(project, body)).results
    assert (notes(result), strays(result)) == ([], [variable])


def test_a_given_input_keeps_its_length(project):
    (result,) = simulated(bare(project, f"{GUARD} y[i] = x[i + 1];"), inputs={"x": np.ones(100, "f4")}).results
    assert (notes(result), strays(result)) == ([], ["x"])


def test_a_file_that_fits_keeps_its_guesses(project):
    path = bare(project, f"{GUARD} y[i] = x[i];")
    assert gpuprof.load(path, params={"n": 100}).manifest in simulated(path).sources.values()


def test_a_device_gets_the_same_lengths_without_the_sanitizer(project):
    path = bare(project, f"{GUARD} y[i] = x[i + 1];")
    (result,) = gpuprof.check(path, params={"n": 100}, sanitize=False).results
    assert result.sources == simulated(path).results[0].sources
    assert notes(result)


def test_the_debugger_sees_the_grown_buffer(project):
    path = bare(project, f"{GUARD} y[i + 1] = 1;")
    assert gpuprof.debug(path, element="y[100]", params={"n": 100}, adapter="simulator").trace


def test_the_saved_manifest_fits(project):
    indices = ["i + 1", "i + job.count", "i + job.count * 2 - 1", "i * i", "i"]
    path = bare(project, *(f"{GUARD} y[i] = x[{index}];" for index in indices))
    request = Request.of("new", [path], {"params": {"n": 100}})
    manifest, _ = authoring.start_writing_guesses(service.shared_engine(), path, request).wait()
    variants = tomllib.loads(manifest.read_text())["variants"].values()
    lengths = [variant["buffers"]["x"]["shape"][0] for variant in variants]
    assert lengths == ["n + 1", "2 * n", "3 * n - 1", "max(n, 9802)", "n"]
    assert not any(result.faults for result in simulated(manifest).results)
