"""What the window can do about a piece of advice: show its evidence, or change a choice and run again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from gpuprof.api.adapters import Implementation, choice_of
from gpuprof.api.authoring import with_reference
from gpuprof.api.choices import DEFAULT_STRATEGY, Settings
from gpuprof.api.kernels import Kernel
from gpuprof.api.reports import Command
from gpuprof.errors import Location
from gpuprof.ui.counts import places
from gpuprof.ui.debugger.asks import about_problem
from gpuprof.ui.rows import Row
from gpuprof.ui.summary.advice import FAILED, GROWN, UNCHECKED, UNTIMED, WEAK_PASS, Advice
from gpuprof.ui.workspace import Workspace

# Four times the samples halve an interval.
LONGER = 4
LARGE_PRESET = "large"
_FOR_THE_MANIFEST = ("stated-bytes", "stated-flops", "impossible-rate", "different-outputs", UNCHECKED, WEAK_PASS)
_FOR_A_LARGER_SIZE = ("cached", "few-workgroups", "launch-bound", "coarse-timer")
# By a code, the view that shows its evidence, and the words of its button.
_EVIDENCE = {
    "noisy": ("Distribution", "See the spread"),
    "drift": ("Iterations", "See the samples"),
    "host-bound": ("Timeline", "See the timeline"),
    "memory-bound": ("Roofline", "See the roofline"),
    "arithmetic-bound": ("Roofline", "See the roofline"),
    "less-accurate": ("Check", "See the errors"),
}


@dataclass(frozen=True)
class Remedy:
    text: str
    about: str
    perform: Callable[[], object] = field(compare=False)


class Remedies:
    def __init__(self, workspace: Workspace, row: Row) -> None:
        self.workspace = workspace
        self.state = workspace.state
        self.row = row
        self.result = row.result

    @property
    def kernel(self) -> Kernel | None:
        """None for a report of a kernel that is not open, as running would not run that one."""
        kernel = self.state.kernel
        return kernel if kernel and str(self.state.target_file) in self.result.sources else None

    def of(self, advice: Advice) -> tuple[Remedy, ...]:
        if advice.code == FAILED:
            return *self._evidence(advice), *self._lines(advice)
        if advice.code == GROWN:
            return tuple(self._lines(advice))
        changes = self._changes(advice, self.kernel) if self.kernel else ()
        return *self._lines(advice), *changes, *self._evidence(advice)

    def _lines(self, advice: Advice) -> Iterator[Remedy]:
        if advice.location:
            now = places.place_now(self.state, self.row, advice.location) or advice.location
            yield self._jump(f"Go to line {now.line}", advice.location, "Put the cursor there")
        for note in advice.fault.notes[:1] if advice.fault else ():
            if note.location:
                yield self._jump(
                    "The other access" if advice.code == "race" else "The other place", note.location, note.message
                )

    def _jump(self, text: str, at: Location, about: str) -> Remedy:
        return Remedy(text, about, partial(places.go_to, self.state, self.row, at))

    def _evidence(self, advice: Advice) -> Iterator[Remedy]:
        if advice.fault:
            if self.kernel and (ask := about_problem([self.row], advice.fault.diagnostics[0])):
                about = "Step through the invocation that it names"
                yield Remedy("Debug it", about, partial(self.state.debug_requested.emit, ask))
        elif advice.code == FAILED:
            if self.result.check.wrong:
                yield self._view("Check", "See the wrong values")
        elif advice.location:
            yield self._view("Lines", "See the counts", advice.location)
            if advice.is_measured and self.result.experiments:
                yield self._view("Experiments", "See the experiments")
        elif advice.code in _EVIDENCE:
            yield self._view(*_EVIDENCE[advice.code])

    def _view(self, title: str, text: str, at: Location | None = None) -> Remedy:
        def show() -> None:
            if at:
                places.reveal(self.state, self.row, at)
            self.state.show_evidence(title, self.row)

        return Remedy(text, f"Open the {title} view", show)

    def _changes(self, advice: Advice, kernel: Kernel) -> Iterator[Remedy]:
        code = advice.code
        options = self.state.setup.options
        is_line_finding = advice.location and not advice.fault
        if (code == "below-limits" or (is_line_finding and not advice.is_measured)) and self._can_explain():
            about = "Explain: time the kernel with each cost removed"
            yield Remedy("Measure the gain" if is_line_finding else "Explain", about, self._start(Command.EXPLAIN))
        if code == "below-limits" and self._can_tune(kernel):
            yield Remedy("Tune", "Search the values that the manifest lists under tune", self._start(Command.TUNE))
        if code == UNTIMED:
            yield Remedy("Run", "Check and time the ticked cases", self._start(Command.RUN))
        if code in ("cached", "above-limit") and not options.get("cold"):
            yield self._option("Run with a cold cache", "cold", "on", "Ticks Cold cache")
        if code == "noisy":
            seconds = f"{LONGER * (self.state.report.settings if self.state.report else Settings()).time_s:g}"
            yield self._option(f"Run for {seconds} s", "time", seconds, f"Sets Time to {seconds}")
        if code in ("coarse-timer", "host-bound") and options.get("batch"):
            yield self._option("Run in larger batches", "batch", "", "Empties Batch")
        if code == "different-batches":
            yield self._option("Run in batches of 1", "batch", "1", "Sets Batch to 1")
        if code == "bounds-checks" and not options.get("no_runtime_checks"):
            yield self._option("Run without them", "no_runtime_checks", "on", "Ticks No run-time checks")
        if code in ("host-bound", "launch-bound"):
            yield from self._strategies(code)
        if code == "loop-bounding" and not self.result.adapter.machine:
            yield from self._dawn()
        if code in _FOR_A_LARGER_SIZE:
            yield from self._larger(kernel)
        if code == UNCHECKED and not kernel.guessed and with_reference(kernel.manifest) != kernel.manifest:
            about = "Removes the # before `reference` in the manifest, and checks again"
            yield Remedy("Use the reference", about, partial(self._use_reference, kernel))
        if code in _FOR_THE_MANIFEST:
            yield self._manifest(kernel)

    def _use_reference(self, kernel: Kernel) -> None:
        documents = self.state.documents
        documents.set_text(kernel.path, with_reference(documents.items[kernel.path].text))
        self.workspace.running.start(Command.CHECK)

    def _can_explain(self) -> bool:
        return not self.result.experiments and self.result.adapter.implementation is not Implementation.SIMULATOR

    def _can_tune(self, kernel: Kernel) -> bool:
        variant = kernel.variants.get(self.result.variant)
        report = self.state.report
        return bool(variant and variant.tune) and not (report and report.command == Command.TUNE)

    def _start(self, command: Command) -> Callable[[], None]:
        return partial(self.workspace.running.start, command)

    def _run_after(self, text: str, about: str, change: Callable[[], object]) -> Remedy:
        def perform() -> None:
            change()
            self.state.setup_changed.emit()
            self.workspace.running.start(Command.RUN)

        return Remedy(text, f"{about}, and runs again", perform)

    def _option(self, text: str, name: str, value: str, about: str) -> Remedy:
        return self._run_after(text, about, lambda: self.state.setup.options.update({name: value}))

    def _strategies(self, code: str) -> Iterator[Remedy]:
        work = self.result.work
        compiled = self.state.compiled.get(self.result.variant)
        wanted = [DEFAULT_STRATEGY, "multi-dispatch"] if code == "host-bound" and work.commands > 1 else []
        if work.fusable and work.dispatches > 1:
            wanted += ["megakernel", "persistent"]
        taken = {*self.state.setup.strategies, *(compiled.refusals if compiled else ())}
        if names := [name for name in wanted if name not in taken]:
            added: dict[str, dict[str, str]] = {name: {} for name in names}
            about = f"Ticks {', '.join(names)}"
            yield self._run_after("Try other strategies", about, lambda: self.state.setup.strategies.update(added))

    def _dawn(self) -> Iterator[Remedy]:
        numbers = (n for n, adapter in enumerate(self.state.adapters) if adapter.implementation is Implementation.DAWN)
        if (number := next(numbers, None)) is not None and choice_of(number) not in self.state.adapter_choices:
            tick = partial(self.state.adapter_requested.emit, choice_of(number))
            yield self._run_after("Run on Dawn too", "Ticks Dawn's adapter", tick)

    def _larger(self, kernel: Kernel) -> Iterator[Remedy]:
        """Such a size would take a CPU minutes."""
        if LARGE_PRESET in kernel.presets and not self.state.setup.preset and not self.result.adapter.software:
            choose = partial(setattr, self.state.setup, "preset", LARGE_PRESET)
            yield self._run_after("Run the large size", f"Chooses the preset {LARGE_PRESET}", choose)

    def _manifest(self, kernel: Kernel) -> Remedy:
        if kernel.guessed:
            about = "Save the guesses beside the file, and open a reference to fill in"
            return Remedy("Make a manifest", about, partial(self.state.attempt, self.workspace.write_manifest))
        at = Location(str(self.state.target_file), 1, 1)
        return Remedy("Open the manifest", "Bring it to the front", partial(self.state.jump_requested.emit, at))
