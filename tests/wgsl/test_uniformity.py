import pytest

from gpuprof.devices.choice import open_device
from gpuprof.devices.interface import Checks, Rejected
from gpuprof.plan.model import Plan, Schedule
from gpuprof.wgsl.semantics.uniformity import uniformity_warnings
from tests.helpers import reflect
from tests.wgsl.programs import Programs

# Tint is stricter than the specification on 1 program in 600, whose loop has a `continue` and ends in `break`.
SEEDS = [*range(300), 5507]
MAIN = "@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32, @builtin(subgroup_id) s: u32)"
CASES = [
    (f"{MAIN} {{ if i < 4 {{ _ = subgroupMax(1u); }} }}", True),
    (f"diagnostic(off, subgroup_uniformity); {MAIN} {{ if i < 4 {{ _ = subgroupMax(1u); }} }}", False),
    (f"{MAIN} {{ @diagnostic(off, subgroup_uniformity) if i < 4 {{ _ = subgroupMax(1u); }} }}", False),
    (f"diagnostic(off, subgroup_uniformity); {MAIN} {{ if i < 4 {{ workgroupBarrier(); }} }}", True),
    (f"{MAIN} {{ if s == 0 {{ _ = subgroupMax(i); }} }}", False),
    (f"{MAIN} {{ if s == 0 {{ workgroupBarrier(); }} }}", True),
    (f"{MAIN} {{ if subgroupAny(true) {{ _ = subgroupMax(i); }} }}", False),
    (f"{MAIN} {{ if subgroupAny(true) {{ workgroupBarrier(); }} }}", True),
    (f"{MAIN} {{ if subgroupExclusiveAdd(1u) == 0 {{ _ = subgroupMax(i); }} }}", True),
    (f"{MAIN} {{ _ = subgroupShuffleXor(i, i); }}", True),
    (f"{MAIN} {{ _ = subgroupShuffle(i, i); }}", False),
    (f"{MAIN} {{ var a = i; a = 0; if a == 0 {{ workgroupBarrier(); }} }}", False),
    (f"var<workgroup> w: array<u32, 8>; {MAIN} {{ _ = workgroupUniformLoad(&w[i]); }}", True),
    (f"var<workgroup> w: atomic<u32>; {MAIN} {{ if atomicLoad(&w) == 0 {{ workgroupBarrier(); }} }}", True),
    (
        "@group(0) @binding(0) var t: texture_storage_2d<r32uint, read_write>;"
        f"{MAIN} {{ if textureLoad(t, vec2u()).x == 0 {{ workgroupBarrier(); }} }}",
        True,
    ),
]


@pytest.mark.parametrize(("text", "diverges"), CASES)
def test_each_scope_has_its_own_uniform_values(text, diverges):
    assert bool(uniformity_warnings(reflect(text))) == diverges


def test_a_long_chain_of_calls_is_followed_and_the_warning_names_the_call():
    chain = "".join(f"fn f{n + 1}(c: bool) {{ f{n}(c); }}\n" for n in range(1000))
    text = f"fn f0(c: bool) {{ if c {{ workgroupBarrier(); }} }}\n{chain}{MAIN} {{ f1000(i == 0); }}"
    (warning,) = uniformity_warnings(reflect(text))
    assert (warning.location.line, "when f1000 is called at line 1002" in warning.message) == (1, True)


@pytest.mark.new_driver
def test_tint_agrees():
    device = open_device("dawn")

    def is_refused(text):
        try:
            device.compile(Plan((text,), (), (), (), (), 1, Schedule()), Checks.ALL)
        except Rejected as rejected:
            assert "uniform" in rejected.remark.text, text
            return True
        return False

    texts = [*(f"enable subgroups; {text}" for text, _ in CASES), *(Programs(seed).make() for seed in SEEDS)]
    verdicts = [is_refused(text) for text in texts]
    device.close()
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8
    differing = [
        text
        for text, refused in zip(texts, verdicts, strict=True)
        if bool(uniformity_warnings(reflect(text))) != refused
    ]
    assert not differing, min(differing, key=len)
