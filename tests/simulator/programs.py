"""Seeded programs whose invocations go different ways, and whose results every device works out exactly."""

import random
from typing import NamedTuple

from tests.simulator.playing import storage

WORKGROUP_SIZE = 12
WORKGROUPS = 3
INVOCATIONS = WORKGROUP_SIZE * WORKGROUPS
OUTER_BYTES = 160

# Of each composite type, the type and the spelling of each part. `#n` stands for an index below n.
PARTS = {
    "vec3u": [("u32", "[#3]"), ("u32", ".y"), ("u32", ".z")],
    "vec2f": [("f32", "[#2]"), ("f32", ".x")],
    "mat2x2f": [("vec2f", "[#2]")],
    "Row": [("u32", "[#3]")],
    "Inner": [("vec3u", ".v"), ("u32", ".n"), ("Row", ".row")],
    "Pair": [("Inner", "[#2]")],
    "Outer": [("u32", ".n"), ("Pair", ".pair"), ("mat2x2f", ".m"), ("Inner", ".one"), ("vec2f", ".f")],
}
TYPES = ["u32", "u32", "u32", "bool", *PARTS]
# Floats stay small whole numbers, which no rounding can change.
FLOATS = ("f32", "vec2f", "mat2x2f")

HEAD = f"""
alias Row = array<u32, 3>;
alias Pair = array<Inner, 2>;
struct Inner {{ v: vec3u, n: u32, row: Row }}
struct Outer {{ n: u32, pair: Pair, m: mat2x2f, one: Inner, f: vec2f }}
{storage(hashes="array<u32>", kept="array<Outer>")}
override GIVEN: u32;
override DERIVED = GIVEN * 3u + 1u;
const TABLE = array(Inner(vec3(1, 2, 3), 4, Row(5, 6, 7)), Inner(vec3(8), 9, Row()));
var<workgroup> tile: array<Outer, {WORKGROUP_SIZE}>;
var<private> own: Outer;
var<private> hash: u32 = 17u;
var<private> lane: u32;
var<private> place: u32;
var<private> group: u32;
fn note(x: u32) -> u32 {{ hash = (hash ^ x) * 16777619u + (hash >> 15u); return hash >> 9u; }}
fn of_inner(a: Inner) -> u32 {{ return dot(a.v, vec3(3u, 5u, 7u)) + a.n * 11u + a.row[0] * 13u + a.row[1] * 17u + a.row[2] * 19u; }}
fn of_outer(a: Outer) -> u32 {{
    let floats = dot(vec4u(vec4(a.m[0], a.m[1])), vec4(3u, 17u, 97u, 577u)) + u32(a.f.x) * 31u + u32(a.f.y) * 37u;
    return a.n + of_inner(a.pair[0]) * 3u + of_inner(a.pair[1]) * 5u + of_inner(a.one) * 7u + floats;
}}
"""
DIGESTS = {
    "u32": "{0}", "bool": "u32({0})", "vec3u": "dot({0}, vec3(3u, 5u, 7u))", "vec2f": "u32(dot({0}, vec2(1.0, 16.0)))",
    "mat2x2f": "u32(dot({0} * vec2(1.0, 16.0), vec2(1.0, 256.0)))", "Row": "of_inner(Inner(vec3u(), 0u, {0}))",
    "Inner": "of_inner({0})", "Pair": "(of_inner({0}[0]) + 3u * of_inner({0}[1]))", "Outer": "of_outer({0})",
}  # fmt: skip


class Named(NamedTuple):
    text: str
    type: str
    writable: bool = True
    # A whole variable of a function: wgpu aborts if a pointer to a part of one is passed.
    passable: bool = False


class Function(NamedTuple):
    name: str
    parameter: str
    pointee: str
    result: str


GLOBALS = (
    Named("own", "Outer"),
    Named("tile[place]", "Outer"),
    Named("kept[lane]", "Outer"),
    Named("TABLE", "Pair", writable=False),
)


def holds(outer, inner):
    return outer == inner or any(holds(part, inner) for part, _ in PARTS.get(outer, ()))


class Program:
    """Whatever it does reaches `hash`, through `note`, and so does the order in which it does it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.count = 0
        self.names = list(GLOBALS)
        self.functions = []
        self.result = None
        self.text = HEAD + self.function() + self.function() + self.main()

    def fresh(self):
        self.count += 1
        return f"v{self.count}"

    def chance(self, share):
        return self.random.random() < share

    def index(self, count, depth):
        return str(self.random.randrange(count)) if self.chance(0.35) else f"{self.varying(depth - 1)} % {count}u"

    def place(self, type_, depth, writable=False):
        """Of a variable or a value, or a part of one. None if there is none of that type."""
        roots = [name for name in self.names if holds(name.type, type_) and (name.writable or not writable)]
        if not roots:
            return None
        text, current, *_ = self.pick(roots[-4:] if self.chance(0.6) else roots)
        while current != type_:
            current, step = self.pick([part for part in PARTS[current] if holds(part[0], type_)])
            text += f"[{self.index(int(step[2]), depth)}]" if "#" in step else step
        return text

    def varying(self, depth):
        """A u32 that is not a constant, as a constant may not overflow. All lanes may share it."""
        if depth <= 0:
            return self.pick(["lane", "place", "group", "(hash >> 7u)", "own.n", "arrayLength(&hashes)"])
        return self.pick([
            lambda: f"({self.varying(depth - 1)} {self.pick('+-*^|')} {self.value('u32', depth - 1)})",
            lambda: f"note({self.value('u32', depth - 1)})",
            lambda: f"select({self.value('u32', depth - 1)}, {self.varying(0)}, {self.condition(depth - 1)})",
            lambda: self.place("u32", depth, writable=True),
            lambda: self.varying(0),
        ])()  # fmt: skip

    def condition(self, depth):
        if depth > 0 and self.chance(0.4):
            return f"({self.value('bool', depth - 1)} {self.pick(['&&', '||'])} {self.condition(depth - 1)})"
        return f"({self.varying(depth)} % {self.pick('2357')}u {self.pick(['==', '!=', '>'])} {self.pick('01')}u)"

    def value(self, type_, depth):
        if depth > 0 and self.chance(0.25) and (call := self.call(type_, depth)):
            return call
        if type_ == "bool":
            return (self.chance(0.2) and self.place(type_, depth)) or self.condition(depth)
        if self.chance(0.5 if depth > 0 else 0.8):
            return self.place(type_, depth)

        def of(*types):
            return ", ".join(self.value(each, depth - 1) for each in types)

        if depth <= 0 and type_ != "u32":
            return f"{type_}()"
        return self.pick({
            "u32": [lambda: self.varying(depth), lambda: self.pick(["1u", "6u", "GIVEN", "DERIVED"])],
            "f32": [lambda: f"f32({self.varying(depth - 1)} % 16u)"],
            "vec2f": [lambda: f"vec2f({of('f32', 'f32')})", lambda: f"{of('vec2f')}.yx"],
            "mat2x2f": [lambda: f"mat2x2f({of('vec2f', 'vec2f')})", lambda: f"transpose({of('mat2x2f')})"],
            "vec3u": [
                lambda: f"vec3u({of('u32', 'u32', 'u32')})",
                lambda: f"{of('vec3u')}.zxx",
                lambda: f"({of('vec3u')} + {self.varying(depth - 1)})",
            ],
            "Row": [lambda: f"Row({of('u32', 'u32', 'u32')})"],
            "Inner": [lambda: f"Inner({of('vec3u', 'u32', 'Row')})"],
            "Pair": [lambda: f"Pair({of('Inner', 'Inner')})"],
            "Outer": [lambda: f"Outer({of('u32', 'Pair', 'mat2x2f', 'Inner', 'vec2f')})"],
        }[type_])()  # fmt: skip

    def call(self, type_, depth):
        fits = [
            (function, name)
            for function in self.functions
            for name in self.names
            if type_ in (None, function.result) and name.passable and name.type == function.pointee
        ]
        if not fits:
            return None
        function, name = self.pick(fits)
        return f"{function.name}({self.value(function.parameter, depth - 1)}, &{name.text})"

    def declare(self, type_, keyword="var"):
        value = self.value(type_, 2)
        name = self.fresh()
        self.names.append(Named(name, type_, keyword == "var", keyword == "var"))
        return f"{keyword} {name} = {value};"

    def point(self):
        type_ = self.pick(list(PARTS))
        target = self.place(type_, 1, writable=True)
        name = self.fresh()
        self.names.append(Named(f"(*{name})", type_))
        return f"let {name} = &{target};"

    def assign(self):
        type_ = self.pick([*TYPES, "f32"])
        target = self.place(type_, 2, writable=True)
        if not target:
            return ""
        if type_ == "u32" and self.chance(0.2):
            return f"{target}{self.pick(['++', '--'])};"
        if type_ in ("u32", "vec3u") and self.chance(0.6):
            return f"{target} {self.pick('+-*^')}= {self.value(self.pick([type_]), 2)};"
        return f"{target} = {self.value(type_, 2)};"

    def digest(self, name):
        return f"note({DIGESTS[name.type].format(name.text)});"

    def block(self, depth, exits, length=None, last=lambda: ""):
        """It ends by noting all that it declared."""
        outer = len(self.names)
        lines = [self.statement(depth, exits) for _ in range(length or self.random.randint(1, 3))]
        lines += map(self.digest, self.names[outer:])
        lines.append(last())
        del self.names[outer:]
        return "{\n" + "\n".join(filter(None, lines)) + "\n}"

    def leave(self, exits):
        word = self.pick(exits)
        return f"return {self.value(self.result, 1)};" if word == "return" else f"{word};"

    def branch(self, depth, exits):
        return self.block(depth - 1, exits, last=lambda: self.leave(exits) if exits and self.chance(0.3) else "")

    def statement(self, depth, exits):
        if depth > 0 and self.chance(0.45):
            return self.pick([self.if_, self.if_, self.switch, self.for_, self.while_, self.loop])(depth, exits)
        return self.pick([
            self.assign, self.assign, self.assign, self.point,
            lambda: self.declare(self.pick(TYPES), self.pick(["var", "var", "let"])),
            lambda: f"{call};" if (call := self.call(None, 2)) else self.assign(),
            lambda: f"if {self.condition(1)} {{ {self.leave(exits)} }}" if exits else self.assign(),
        ])()  # fmt: skip

    def if_(self, depth, exits):
        branches = [f"if {self.condition(2)} {self.branch(depth, exits)}" for _ in range(self.pick([1, 1, 2, 3]))]
        if self.chance(0.5):
            branches.append(self.block(depth - 1, exits))
        return " else ".join(branches)

    def switch(self, depth, exits):
        labels = self.pick([["0u", "1u, 3u", "default"], ["default", "2"], ["1u, default", "0u", "4u"]])
        heads = [label if label == "default" else f"case {label}" for label in labels]
        cases = "\n".join(f"{head} {self.branch(depth, [*exits, 'break'])}" for head in heads)
        return f"switch {self.varying(1)} % 5u {{\n{cases}\n}}"

    def turns(self, depth, exits, counter, last=lambda: ""):
        self.names.append(Named(counter, "u32", writable=False))
        body = self.block(depth - 1, ["break", "continue", *(word for word in exits if word == "return")], last=last)
        self.names.pop()
        return body

    def for_(self, depth, exits):
        i = self.fresh()
        header = f"var {i} = {self.pick(['0u', 'lane % 2u'])}; {i} < {self.varying(1)} % 4u; {i}++"
        return f"for ({header}) {self.turns(depth, exits, i)}"

    def while_(self, depth, exits):
        i = self.fresh()
        return f"var {i} = 0u;\nwhile {i} < 3u && {self.condition(1)} {{ {i}++; {self.turns(depth, exits, i)} }}"

    def loop(self, depth, exits):
        i = self.fresh()
        outer = len(self.names)
        first = self.declare(self.pick(TYPES))
        body = self.turns(depth, exits, i)
        ending = f"{i}++; {self.assign()} {self.digest(self.names[outer])} break if {i} > 2u || {self.condition(1)};"
        del self.names[outer:]
        return f"var {i} = 0u;\nloop {{ {first}\n{body}\ncontinuing {{ {ending} }} }}"

    def function(self):
        function = Function(self.fresh(), self.pick(TYPES), self.pick(["u32", "Inner"]), self.pick(TYPES))
        self.result = function.result
        self.names = [*GLOBALS, Named("given", function.parameter, False), Named("(*p)", function.pointee)]
        body = self.block(2, ["return"], 3, last=lambda: self.leave(["return"]))
        self.functions.append(function)
        parameters = f"given: {function.parameter}, p: ptr<function, {function.pointee}>"
        return f"fn {function.name}({parameters}) -> {function.result} {body}\n"

    def main(self):
        self.names = list(GLOBALS)
        lines = [self.declare("u32"), self.declare("Inner")]
        for _ in range(2):
            lines.append(self.block(2, [], 3))
            neighbour = f"tile[(place + {self.random.randrange(WORKGROUP_SIZE)}u) % {WORKGROUP_SIZE}u]"
            lines.append(f"workgroupBarrier(); note(of_outer({neighbour})); workgroupBarrier();")
        lines += map(self.digest, self.names)
        body = "\n".join(lines)
        return f"""@compute @workgroup_size({WORKGROUP_SIZE})
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) index: u32, @builtin(workgroup_id) at: vec3u) {{
lane = id.x; place = index; group = at.x;
tile[place] = Outer(lane, TABLE, mat2x2f(1, 2, 3, 4), TABLE[lane % 2u], vec2f(f32(place), 5));
{body}
hashes[lane] = hash;
}}
"""
