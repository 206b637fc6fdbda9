"""Choosing machines and their adapters, and the words for a run on several."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpuprof.api.params import several
from gpuprof.devices.browser.pairing import pairing
from gpuprof.devices.choice import BROWSER, DAWN, PAIR, SIMULATOR, WGPU
from gpuprof.errors import Error
from gpuprof.plan.places import LOCAL, Place, machine
from gpuprof.report.machines import describe_compromises, machine_table

__all__ = [
    "PAIR", "Place", "adapter_choices", "describe_compromises", "machine", "machine_table",
    "machines_of", "pairing",
]  # fmt: skip


def machines_of(options: Mapping[str, Any]) -> list[Place]:
    """Those of `host` and `host_python`."""
    hosts, pythons = (
        several(options[name]) if options.get(name) is not None else [] for name in ("host", "host_python")
    )
    pythons = [os.fspath(python) if isinstance(python, os.PathLike) else python for python in pythons]
    far = [host for host in hosts if host != LOCAL]
    if pythons and not far:
        raise Error("--host-python names the Python on another machine, so it needs --host")
    if len(pythons) not in (0, 1, len(far)):
        raise Error(f"give one --host-python for all {len(far)} hosts, or one for each, and not {len(pythons)}")
    if far and sys.platform == "win32":
        raise Error("--host needs Linux or macOS on this side; on Windows, run gpuprof in WSL")
    each = iter(pythons * len(far) if len(pythons) == 1 else pythons)
    places = [machine(host, "" if host == LOCAL else next(each, "")) for host in hosts]
    if len({place.host for place in places}) < len(set(places)):
        raise Error("a host is named twice, with two Pythons; give it another alias in your ssh config")
    return list(dict.fromkeys(places))


def adapter_choices(options: Mapping[str, Any]) -> list[str]:
    """Each adapter on each machine, once. That of an implementation has one spelling, as it names a worker."""
    texts = [] if options.get("adapter") is None else [str(text) for text in several(options["adapter"])]
    if options.get("browser"):
        texts.append(BROWSER)
    asked = [] if options.get("host") is None else several(options["host"])
    # A host that only an adapter names has a Python too.
    named = dict.fromkeys(place.host for place in map(Place.of, texts) if place.host and not place.python)
    machines = machines_of({**options, "host": [*asked, *(host for host in named if host not in asked)]})
    crossed = [each for each in machines if (each.host or LOCAL) in asked]
    places = []
    for text in texts:
        place = Place.of(text)
        if place.adapter.lower() in (WGPU, DAWN, BROWSER, PAIR, SIMULATOR):
            place = replace(place, adapter=place.adapter.lower())
        if "@" in text:
            known = next((each for each in machines if each.host == place.host and not place.python), None)
            places.append(replace(known or machine(place.host, place.python), adapter=place.adapter))
        else:
            places += [replace(each, adapter=place.adapter) for each in crossed or [Place()]]
    places += [each for each in crossed if not any(place.host == each.host for place in places)]
    if any(place.adapter == PAIR and place.host for place in places):
        raise Error("a browser is paired with this machine, and not with a host; use --pair")
    if options.get("pair"):
        places.append(Place(PAIR))
    return list(dict.fromkeys(map(str, places)))
