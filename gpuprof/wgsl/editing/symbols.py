"""Which of the places that spell one word mean one thing, in every variant and every branch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from gpuprof.errors import Location
from gpuprof.wgsl.editing.reading import Mention, Place, Reading, pointed_at
from gpuprof.wgsl.editing.rough import DIRECTIVE, uncommented
from gpuprof.wgsl.editing.survey import Survey
from gpuprof.wgsl.semantics.types import Unknown
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree


class Reach(Enum):
    LOCAL = auto()
    MODULE = auto()
    MEMBER = auto()


@dataclass(frozen=True)
class Declared:
    place: Place
    reach: Reach
    # Where the function that holds a local starts and ends.
    first: Place
    last: Place


class Symbols:
    """Places are joined when any reading ties them. Renaming all of a group, or none, then changes no meaning."""

    def __init__(self, survey: Survey, word: str) -> None:
        self.word = word
        self.declared: list[Declared] = []
        # Those that are known to stand for nothing that the user has declared, such as a swizzle.
        self.predeclared: set[Place] = set()
        self._parents: dict[Hashable, Hashable] = {}
        # By group.
        self._declarations: defaultdict[Hashable, list[Declared]] = defaultdict(list)
        self._conditional = {place for source in survey.sources for place in _conditional_lines(source)}
        for reading in survey.readings:
            for mention in reading.mentions(word):
                self._take(reading, mention)

    def group(self, key: Hashable) -> Hashable:
        while (parent := self._parents.get(key, key)) != key:
            key = parent
        return key

    def join(self, first: Hashable, second: Hashable) -> None:
        old, new = self.group(first), self.group(second)
        if old != new:
            self._parents[old] = new
            self._declarations[new] += self._declarations.pop(old, [])

    def declarations_of(self, place: Place) -> list[Declared]:
        return self._declarations[self.group(place)]

    def _take(self, reading: Reading, mention: Mention) -> None:
        node = mention.node
        place = Place.of(mention.at)
        names = reading.reflection.names
        if isinstance(node, tree.Unread) or node in names.unread:
            return
        if isinstance(node, tree.Declaration):
            self._declare(reading, node, mention)
        elif target := reading.target(mention):
            if reading.name_of(target) != self.word:
                # It was imported under another name.
                return
            self.join(place, Place.of(reading.module.locate(target)))
        elif isinstance(node, tree.Field):
            base = reading.type_of(node.base, mention.within)
            if base and not isinstance(pointed_at(base), Unknown):
                self.predeclared.add(place)
        elif not names.is_use(node):
            self.predeclared.add(place)
        elif "::" not in node.text:
            # What a file does not declare itself comes to all its lines from one import or include.
            self.join(place, place.path)

    def _declare(self, reading: Reading, declaration: tree.Declaration, mention: Mention) -> None:
        module = reading.module
        place = Place.of(mention.at)
        within = mention.within
        if declaration is within:
            reach = Reach.MODULE
        else:
            reach = Reach.MEMBER if isinstance(within, tree.Struct) else Reach.LOCAL
        ends = (Place.of(module.source.locate(offset)) for offset in (within.start, within.end - 1))
        declared = Declared(place, reach, *ends)
        self.declared.append(declared)
        self.declarations_of(place).append(declared)
        names = reading.reflection.names
        # Each branch of an `#if` may have its own declaration, or one of them none.
        twins: list[tree.Declaration | None] = [names.repeats.get(declaration)]
        if reach is Reach.MEMBER:
            assert isinstance(within, tree.Struct)
            structs = (struct for struct in module.structs if struct.name == within.name)
            twins += [member for struct in structs for member in struct.members if member.name == self.word]
        elif reach is Reach.LOCAL and _is_conditional(declaration, place, self._conditional):
            twins.append(names.hides.get(declaration))
        for twin in filter(None, twins):
            self.join(place, Place.of(module.locate(twin)))


def _is_conditional(local: tree.Declaration, place: Place, lines: set[tuple[str, int]]) -> bool:
    """The only attributes that a statement's declaration can have are WESL's conditions."""
    return isinstance(local, tree.Variable) and (bool(local.attributes) or (place.path, place.line) in lines)


def _conditional_lines(source: Source) -> Iterator[tuple[str, int]]:
    """Those between an `#if` and its `#endif`."""
    opened: list[Location] = []
    for directive in DIRECTIVE.finditer(uncommented(source.text)):
        at = source.locate(directive.end() - 1)
        if (directive["name"] or "").startswith("if"):
            opened.append(at)
        elif directive["name"] == "endif" and opened:
            yield from ((at.path, line) for line in range(opened.pop().line, at.line))
