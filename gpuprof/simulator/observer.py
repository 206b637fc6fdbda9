"""What can be watched. The simulator only executes; each check is an observer with some of these hooks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from gpuprof.plan.model import Clear, Copy
from gpuprof.simulator.lanes import Batch, Lanes, Launch
from gpuprof.simulator.memory import Region, Shape
from gpuprof.simulator.values import Value
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.syntax import tree


class Access(NamedTuple):
    """Of shared memory, by lanes whose indices are within bounds."""

    node: tree.Node
    region: Region
    lanes: Lanes
    # In bytes, for each lane.
    offsets: Data
    shape: Shape
    # For a component of a vector, where the vector starts; and else the offsets again.
    cells: Data


class TextureAxis(Enum):
    """Each value is the function that gives its length."""

    TEXEL = "textureDimensions"
    LAYER = "textureNumLayers"
    SAMPLE = "textureNumSamples"
    LEVEL = "textureNumLevels"


class Stray(NamedTuple):
    """An index that is out of bounds in the rows of `mask`. A texture's has a column for each axis."""

    node: tree.Node
    # What is indexed.
    base: tree.Node
    mask: Data
    indices: Data
    bounds: tuple[int, ...]
    # The variable whose runtime-sized array that is, if it is one.
    buffer: str = ""
    # Of a texture: what each column counts.
    axes: tuple[TextureAxis, ...] = ()


class Oddity(Enum):
    DOMAIN = auto()
    OVERFLOW = auto()
    INTEGER_DIVISION = auto()
    # From infinities, as in inf - inf.
    NAN = auto()
    # Read from an invocation of the subgroup that is not active. Most such values are thrown away.
    INACTIVE_LANE = auto()


class Undefined(NamedTuple):
    """A result that WGSL leaves open, in the rows of `mask`."""

    node: tree.Node
    oddity: Oddity
    # An operator, or the name of a function or a type.
    operation: str
    lanes: Lanes
    mask: Data
    arguments: Sequence[Value]


class Observer:
    def launch(self, launch: Launch) -> None:
        """A dispatch starts, or starts again from the memory that it began with."""

    def batch(self, batch: Batch, regions: Sequence[Region]) -> None:
        """Before any of its lanes runs."""

    def transfer(self, command: Copy | Clear) -> None:
        """After it is done."""

    def swap(self, first: str, second: str) -> None:
        """Two resources have exchanged their names."""

    def skip(self) -> None:
        """Commands that were not simulated may have written any resource."""

    def load(self, access: Access) -> None:
        """Of anything but an atomic."""

    def store(self, access: Access, value: Value) -> None:
        """Of anything but an atomic, before memory changes."""

    def atomic(self, access: Access, function: str, is_used: bool) -> None:
        """After it is done. `is_used` is whether the code takes its result."""

    def update(self, access: Access, rows: Data) -> None:
        """Before any atomic but a load. `rows` will store to it or change it, in that order; the rest leave it be."""

    def barrier(self, node: tree.Node, function: str, lanes: Lanes) -> None:
        """`workgroupUniformLoad` is two of `workgroupBarrier`."""

    def stray(self, stray: Stray, lanes: Lanes, writes: bool) -> None:
        """In any address space."""

    def measure(self, region: Region) -> None:
        """`arrayLength` is called."""

    def undefined(self, event: Undefined) -> None:
        """Before the result is used."""

    def collective(self, node: tree.Node, lanes: Lanes) -> None:
        """A subgroup function is called."""

    def statement(self, node: tree.Item, lanes: Lanes) -> None:
        """Before any statement that holds no others."""

    def reach(self, node: tree.Node, lanes: Lanes) -> None:
        """Before a condition, what a `switch` chooses by, the right side of `&&` or `||`, and a loop's body."""

    def made(self, node: tree.Node, lanes: Lanes, value: Value, target: Value) -> None:
        """Of a declaration, parameter, assignment, return, condition or switch. The first and third have a target."""

    def turn(self, loop: tree.Item, lanes: Lanes, number: int) -> None:
        """Before a loop's condition. Turns count from 0."""

    def enter(self, function: tree.Function, lanes: Lanes) -> None:
        """Before its parameters are made."""

    def leave(self, function: tree.Function, lanes: Lanes) -> None:
        """Once all the lanes that entered have returned."""


class Hooks:
    """For each hook, the observers' methods that do something."""

    def __init__(self, observers: Sequence[Observer]) -> None:
        def used(name: str) -> list[Callable[..., None]]:
            return [getattr(o, name) for o in observers if getattr(type(o), name) is not getattr(Observer, name)]

        self.load = used("load")
        self.store = used("store")
        self.atomic = used("atomic")
        self.update = used("update")
        self.barrier = used("barrier")
        self.stray = used("stray")
        self.measure = used("measure")
        self.undefined = used("undefined")
        self.collective = used("collective")
        self.statement = used("statement")
        self.reach = used("reach")
        self.made = used("made")
        self.turn = used("turn")
        self.enter = used("enter")
        self.leave = used("leave")
