from PySide6.QtWidgets import QFileDialog

from tests.api.test_models import MATMUL, encoder


def test_from_a_model_to_a_kernel_that_races_it(user, project, monkeypatch):
    user.start(encoder(project.folder))
    window = user.window.sides.model
    user.wait(lambda: window.dims)
    user.click(window.start_button)
    assert window.status.text() == "give a size for batch, tokens"
    for field, size in zip(window.dims.values(), "16", strict=True):
        user.fill(field, size)
    user.click(window.start_button)
    user.wait(lambda: window.profile)
    window.resize(560, 500)
    user.wait(lambda: window.nodes.width() < 700 and not window.nodes.horizontalScrollBar().maximum())
    assert not window.extract_button.isEnabled()
    window.operators.opened.emit([each.op for each in window.profile.operators].index("MatMul"))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(project.folder / "mine"), ""))
    user.click(window.extract_button)
    user.wait(lambda: user.state.target.parent.name == "mine" and user.compiled())
    source = project.folder / "mine" / "kernel.wgsl"
    user.state.documents.set_text(source, source.read_text().replace("// Write", f"{MATMUL} //"))
    user.run()
    assert [(row.result.variant, row.result.check.status) for row in user.state.rows] == [
        ("default", "pass"),
        ("onnx", "pass"),
    ]
    assert user.state.rows[0].result.findings[0].code == "whole-model"
