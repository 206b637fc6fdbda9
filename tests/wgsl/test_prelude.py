from tests.helpers import Y_U32, assert_passes

MAIN = Y_U32 + "@compute @workgroup_size(1) fn main() { y[0] = twice(N); }"


def test_a_prelude_shares_its_declarations_and_macros(project):
    project.write("first.wgsl", "#define N 21u // and no line end")
    project.write("second.wgsl", "fn twice(a: u32) -> u32 { return a + N; }")
    assert_passes(project.expecting(MAIN, [42], 'prelude = ["first.wgsl", "second.wgsl"]'))
