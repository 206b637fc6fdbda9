"""Seeded makers of valid WGSL."""

import random


class Expressions:
    """Of integers and bools, which every device works out exactly. `leaf` spells a number of a type."""

    def __init__(self, seed, leaf):
        self.random = random.Random(seed)
        self.leaf = leaf

    def number(self, scalar):
        value = self.random.choice([0, 1, 2, 7, 31, 32, 2**31 - 1, 2**31, 2**32 - 1, self.random.getrandbits(32)])
        return self.leaf(value, scalar)

    def make(self, scalar, width, depth):
        pick = self.random.choice
        type_ = scalar if width == 1 else f"vec{width}<{scalar}>"

        def inner(scalar=scalar, width=width):
            return self.make(scalar, width, depth - 1)

        if scalar == "bool":
            kind = pick(["i32", "u32"])
            forms = [lambda: f"({inner(kind)} {pick(['<', '>', '<=', '>=', '==', '!='])} {inner(kind)})"]
            if depth > 0:
                forms += [lambda: f"(!{inner()})", lambda: f"({inner()} {pick('&|')} {inner()})"]
            if depth > 0 and width == 1:
                forms += [
                    lambda: f"{pick(['all', 'any'])}({inner(width=3)})",
                    lambda: f"({inner()} {pick(['&&', '||'])} {inner()})",
                ]
            return pick(forms)()
        if depth <= 0:
            return f"{type_}({', '.join(self.number(scalar) for _ in range(width))})"
        counts = "u32" if width == 1 else f"vec{width}u"
        unary = ["abs", "countOneBits", "countLeadingZeros", "countTrailingZeros", "firstLeadingBit", "firstTrailingBit", "reverseBits"]  # fmt: skip
        swizzle = "".join(self.random.choices("xyzw", k=width))
        forms = [
            lambda: f"({inner()} {pick('+-*&|^')} {inner()})",
            lambda: f"({inner()} {pick('+-*')} {inner(width=1)})",
            lambda: f"({inner()} / (({inner()} & {type_}(255)) + {type_}(1)))",
            lambda: f"({inner()} {pick(['<<', '>>'])} ({inner('u32')} & {counts}(31)))",
            lambda: f"(~{inner()})",
            lambda: f"{pick(unary)}({inner()})",
            lambda: f"{pick(['min', 'max'])}({inner()}, {inner()})",
            lambda: f"select({inner()}, {inner()}, {inner('bool', pick([1, width]))})",
            lambda: f"{type_}({inner(pick(['i32', 'u32', 'bool']))})",
            lambda: f"bitcast<{type_}>({inner(pick(['i32', 'u32']))})",
            lambda: f"extractBits({inner()}, {inner('u32', 1)} & 15, {inner('u32', 1)} & 15)",
            lambda: f"insertBits({inner()}, {inner()}, {inner('u32', 1)} & 15, {inner('u32', 1)} & 15)",
            lambda: f"vec4({inner(width=2)}, {inner(width=1)}, {inner(width=1)}).{swizzle}",
            lambda: f"array({inner()}, {inner()})[{pick('01')}]",
        ]
        if width == 1:
            forms.append(lambda: f"dot({inner(width=3)}, {inner(width=3)})")
        return pick(forms)()


class Programs:
    """Control flow round one call that needs uniformity, with values that may be uniform or not."""

    HEAD = """enable subgroups;
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @group(0) @binding(1) var<storage, read> x: array<u32>;
        @group(0) @binding(2) var<uniform> u: u32;
        var<workgroup> w: u32;
        var<private> own: u32;"""
    CALLS = (
        "workgroupBarrier();",
        "_ = workgroupUniformLoad(&w);",
        "_ = subgroupAdd(1u);",
        "_ = subgroupShuffleUp(1u, a);",
    )

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.functions = 0
        self.inputs = []

    def make(self):
        functions = []
        for number in range(2):
            self.inputs = ["k", "*p"]
            functions.append(
                f"fn f{number}(k: u32, p: ptr<function, u32>) -> u32 {{\n{self.body('return a;')}\nreturn {self.value(1)};\n}}"
            )
            self.functions += 1
        self.inputs = ["g.x", "i"]
        inputs = "@builtin(workgroup_id) g: vec3u, @builtin(local_invocation_index) i: u32"
        functions.append(f"@compute @workgroup_size(8) fn main({inputs}) {{\n{self.body('return;')}\n@@\n}}")
        first, *rest = "\n".join([self.HEAD, *functions]).split("@@")
        chosen = self.random.randrange(len(rest))
        return first + "".join((self.pick(self.CALLS) if n == chosen else "") + text for n, text in enumerate(rest))

    def body(self, leave):
        return f"var a = 0u; var b = u; var v = vec2u();\n{self.block(3, [leave])}"

    def value(self, depth):
        forms = [
            "1u",
            "u",
            "a",
            "a",
            "b",
            "b",
            "v.x",
            "arrayLength(&y)",
            *self.inputs,
            self.pick(["y[0]", "w", "own", "u"]),
        ]
        if depth and self.random.random() < 0.4:
            one, two = self.value(depth - 1), self.value(depth - 1)
            forms = [f"({one} + {two} + u)", f"x[{one}]", f"max({one}, {two})", f"v[{one} + u]"]
            forms += [f"f{number}({one}, &{self.pick('ab')})" for number in range(self.functions)]
        return self.pick(forms)

    def condition(self):
        test = f"({self.value(1)} < u)"
        return self.pick([test, test, f"{test} && ({self.value(1)} > u)"])

    def block(self, depth, exits):
        return "\n".join(self.statement(depth, exits) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth, exits):
        target = self.pick(["a", "a", "b", "v.x", *(["*p"] if "*p" in self.inputs else [])])
        forms = [
            lambda: f"{target} {self.pick(['=', '=', '+='])} {self.value(2)};",
            lambda: f"{{ let q = &{self.pick(['a', 'b'])}; *q = {self.value(1)}; }}",
            lambda: "@@",
            lambda: f"if {self.condition()} {{ {self.pick(exits)} }}",
        ]
        if depth:
            looping = [*exits, "break;", "continue;"]

            def inner(exits=exits):
                return self.block(depth - 1, exits)

            forms += [
                lambda: f"if {self.condition()} {{ {inner()} }}",
                lambda: (
                    f"if {self.condition()} {{ {inner()} }} else if {self.condition()} {{ {inner()} }} else {{ {inner()} }}"
                ),
                lambda: f"for (var n = {self.value(0)}; n < u; n++) {{ {inner(looping)} }}",
                lambda: f"while {self.condition()} {{ {inner(looping)} }}",
                lambda: (
                    f"loop {{ {inner(looping)} continuing {{ b = {self.value(1)}; break if {self.condition()}; }} }}"
                ),
                lambda: f"loop {{ {inner(looping)} break; }}",
                lambda: (
                    f"switch {self.value(1)} {{ case 1u: {{ {inner([*exits, 'break;'])} }} default {{ {inner()} }} }}"
                ),
            ]
        return self.pick(forms)()
