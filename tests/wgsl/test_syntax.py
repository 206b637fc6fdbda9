import re
from dataclasses import fields
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuprof.devices.interface import Checks
from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.plan.model import Plan, Schedule
from gpuprof.wgsl.mistakes import Mistakes
from gpuprof.wgsl.passes import rewrites
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.semantics.types import Unknown
from gpuprof.wgsl.semantics.uniformity import uniformity_warnings
from gpuprof.wgsl.semantics.usage import usage_of
from gpuprof.wgsl.shader import Shader
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.expressions import parse_expression
from gpuprof.wgsl.syntax.lexer import MAX_NESTING, MAX_STATEMENT_OPERATORS, split
from gpuprof.wgsl.syntax.printer import printed
from gpuprof.wgsl.syntax.rewriting import Rewrite
from tests.helpers import KERNELS, reflect
from tests.wgsl.programs import Expressions, Programs

EVERY_FORM = (KERNELS / "every_form.wgsl").read_text(encoding="utf-8")
PLACES = ("start", "end", "at", "name_end", "brace", "opener")


def shape(nodes):
    """All that a tree holds, but its positions."""
    return [
        (
            type(node),
            len(tree.children(node)),
            [
                value
                for f in fields(node)
                if f.name not in PLACES and isinstance(value := getattr(node, f.name), str | bool | None)
            ],
        )
        for root in nodes
        for node in tree.walk(root)
    ]


def grouped(node):
    if isinstance(node, tree.Binary):
        return f"[{grouped(node.left)} {node.operator} {grouped(node.right)}]"
    return printed(node)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a - b - c * d", "[[a - b] - [c * d]]"),
        ("a < b || c > d", "[[a < b] || [c > d]]"),
        ("a<b>(c)", "a<b>(c)"),
        ("f(a < b, c > (d))", "f(a<b, c>(d))"),
        ("f((a < b), c > (d))", "f((a < b), c > (d))"),
        ("array<vec2<u32>,1<<2>()", "array<vec2<u32>, 1 << 2>()"),
        ("array<u32, select(1, 2, a > b)>()", "array<u32, select(1, 2, a > b)>()"),
        ("a >> 1 >= b", "[[a >> 1] >= b]"),
        ("a--b", "[a - -b]"),
        ("-*p.x[1] /* a /* nested */ comment */ * 1.e3", "[- *p.x[1] * 1.e3]"),
    ],
)
def test_operators_and_template_lists_group_as_the_specification_says(text, meaning):
    assert grouped(parse_expression(Source.generated(text))) == meaning


@pytest.mark.parametrize("seed", range(20))
def test_printing_a_tree_and_parsing_it_gives_the_same_tree(seed):
    expression = Expressions(seed, lambda word, scalar: f"{scalar}({word}u)").make("i32", 2, 3)
    module = reflect(f"{Programs(seed).make()} const c = {expression};" if seed else EVERY_FORM).module
    again = reflect(printed(module)).module
    assert module.problems == again.problems == ()
    assert shape(again.items) == shape(module.items)


def test_every_form_is_typed_and_a_compiler_agrees_that_it_is_valid(bench):
    reflection = reflect(EVERY_FORM)
    reflection.typer.type_all()
    facts = reflection.typer.facts
    assert (facts.problems, reflection.names.problems) == ([], [])
    assert [typed.type for typed in facts.values.values() if isinstance(typed.type, Unknown)] == []
    # Each `let` that is named for a type has it.
    lets = [d for d in facts.declared if d.name.startswith("is_")]
    assert len(lets) > 20
    assert [d.name for d in lets if d.name[3:].split("_")[0] != re.sub(r"\W", "", str(facts.declared[d].type))] == []
    bench.device.compile(Plan((EVERY_FORM,), (), (), (), (), 1, Schedule()), Checks.ALL)


def test_what_cannot_be_parsed_is_kept_and_the_rest_is_read():
    reflection = reflect("""
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        novel thing { 1 }
        @compute @workgroup_size(2) fn main() { let a = y ? 1 : 2; let b = a; }""")
    assert [variable.name for variable in reflection.entry_point("main").variables] == ["y"]
    assert len(reflection.module.problems) == 2
    assert "let a = y ? 1 : 2;" in printed(reflection.module)


def test_changes_nest_and_keep_their_places():
    module = reflect("const c = f(\n  g(x /* kept */));").module
    outer = module.named["c"].value
    (inner,) = outer.arguments
    rewrite = Rewrite(module)
    rewrite.rename(inner.arguments[0], "y")
    rewrite.replace(inner, "(", inner, " + ", inner, ")")
    rewrite.replace(inner, "-", inner)
    rewrite.replace(outer, "h(", inner, ")")
    changed = rewrite.apply()
    assert changed.source.text == "const c = h(-(g(y /* kept */) + g(y /* kept */)));"
    places = [changed.locate(n) for n in tree.walk(changed.items[0]) if isinstance(n, tree.Name) and n.text in "gy"]
    assert [(at.line, at.column) for at in places] == [(2, 3), (2, 5)] * 2


def analyse(text):
    reflection = reflect(text)
    printed(reflection.module)
    Mistakes(reflection, Context({})).with_compilers(Diagnostic("refused", Location("k.wgsl", 1, 1)))
    uniformity_warnings(reflection)
    Shader(Path(), reflection).changes_by(rewrites.FOR_WGPU)[0].apply()
    for name, entry in reflection.module.entry_points.items():
        usage_of(reflection, name)
        for variable in reflection.entry_point(name).variables:
            reflection.accesses.access(entry, reflection.module.named[variable.name])


WORDS = [token.text for token in split(re.sub("//.*", "", EVERY_FORM))]


@pytest.mark.timeout(1800)  # For the fuzz profile.
@given(
    st.lists(
        st.tuples(st.integers(0, len(WORDS) - 1), st.integers(0, 3), st.lists(st.sampled_from(WORDS), max_size=2)),
        max_size=4,
    )
)
def test_damaged_source_is_analysed_or_refused_with_a_place(changes):
    words = list(WORDS)
    for start, length, new in changes:
        # Brackets stay, or nearly every example would end in the lexer.
        words[start : start + length] = [
            *(w for w in words[start : start + length] if w in "(){}[]"),
            *(w for w in new if w not in "(){}[]"),
        ]
    try:
        analyse(" ".join(words))
    except Error as error:
        assert error.diagnostic.location.line >= 1


def nested(depth):
    inner = "min(1u, " * depth + "i" + ")" * depth
    blocks = (
        "if i < 9 { for (var k = 0u; k < i; k++) { " * (depth // 2) + "workgroupBarrier();" + "}" * (depth // 2 * 2)
    )
    return f"let a = {inner}; {blocks}"


def test_source_at_the_limits_is_analysed_and_past_them_is_refused():
    main = "@compute @workgroup_size(1) fn main(@builtin(local_invocation_index) i: u32) {{ {} }}".format
    chain = "let s = i" + " + i" * MAX_STATEMENT_OPERATORS
    analyse(main(f"{nested(MAX_NESTING - 2)} {chain}; if i == 0 {{}} {'else if i == 1 {} ' * 2000}"))
    with pytest.raises(Error, match="nested over"):
        analyse(main(nested(MAX_NESTING)))
    with pytest.raises(Error, match="nested over"):
        analyse(f"alias A = {'array<' * 200}u32{', 1>' * 200};")
    with pytest.raises(Error, match="operators"):
        analyse(main(f"{chain} + i;"))
