import numpy as np

import gpuprof
from tests.helpers import assert_passes, checked


def test_a_second_check_sees_an_edit_to_a_helper_in_another_folder(project):
    reference = f"""
        import sys
        sys.path.insert(0, {str(project.folder / "lib")!r})
        from tools import factor
        def double(x):
            import later
            return factor.F * later.G * x"""
    kernel = project.kernel(reference=reference)
    for f, g, status in ((2, 1, "pass"), (3, 1, "fail"), (1, 2, "pass")):
        project.write("lib/tools/factor.py", f"F = {f}")
        project.write("lib/later.py", f"G = {g}")
        assert checked(kernel).check.status == status


def test_two_kernels_may_each_have_a_helper_of_one_name(project):
    reference = "import helper\ndef double(x):\n    import helper\n    return helper.F * x"
    manifest = project.kernel().read_text().replace('"k.wgsl"', '"../k.wgsl"')
    for folder, factor in (("a", 2), ("b", 3)):
        for name, text in {"kernel.toml": manifest, "ref.py": reference, "helper.py": f"F = {factor}"}.items():
            project.write(f"{folder}/{name}", text)
    results = gpuprof.check([project.folder / "a", project.folder / "b"]).results
    assert [result.check.status for result in results] == ["pass", "fail"]


def test_a_reference_runs_in_the_callers_present_folder(project, monkeypatch):
    kernel = project.kernel(reference="import numpy as np\ndef double(x):\n    return np.load('factor.npy') * x")
    for factor, status in ((2, "pass"), (3, "fail")):
        (folder := project.folder / str(factor)).mkdir()
        np.save(folder / "factor.npy", factor)
        monkeypatch.chdir(folder)
        assert checked(kernel).check.status == status


def test_all_that_a_reference_prints_or_warns_of_is_shown(project, capsys):
    reference = """
        import os, sys, warnings
        import numpy as np
        def double(x):
            sys.stdout.buffer.write("bytes é\\n".encode())
            print("to stderr", file=sys.stderr)
            warnings.warn("careful")
            np.log(x)
            os.write(1, b"from compiled code")
            return 2 * x"""
    for _ in range(2):
        assert_passes(project.kernel(reference=reference))
        out, err = capsys.readouterr()
        assert out == "bytes é\n"
        assert [
            word for word in ("to stderr", "UserWarning: careful", "invalid value", "compiled code") if word not in err
        ] == []


def test_a_reference_may_spawn_processes(project):
    reference = """
        import multiprocessing
        def twice(value):
            return 2 * value
        def double(x):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return pool.map(twice, x.tolist())"""
    assert_passes(project.kernel(reference=reference))


def test_a_check_outlives_the_callers_folder(project, monkeypatch):
    (folder := project.folder / "gone").mkdir()
    monkeypatch.chdir(folder)
    folder.rmdir()
    assert_passes(project.kernel())
