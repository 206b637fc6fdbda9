"""An extracted kernel's reference: its nodes as the CPU provider can run them, and how near the model came to that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import onnx
from onnx import helper

from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.checking.norms import Sums
from gpuprof.worker.models import protos

# It lets MatMulNBits round its other operand to 8 bits.
_INEXACT = "accuracy_level"


def for_the_cpu(node: onnx.NodeProto, ranks: Mapping[str, int]) -> Iterator[onnx.NodeProto]:
    """`ranks` has each tensor's number of axes. A node that ONNX Runtime has turned to NHWC is turned back."""
    copy = protos.renamed(node, {})
    del copy.attribute[:]
    copy.attribute.extend(attribute for attribute in node.attribute if attribute.name != _INEXACT)
    if not protos.is_nhwc(node):
        yield copy
        return
    is_fused = node.op_type == "Conv" and any(attribute.name == "activation" for attribute in node.attribute)
    copy.domain, copy.op_type = ("com.microsoft", "FusedConv") if is_fused else ("", node.op_type)
    copy.input[0], copy.output[0] = f"{node.name} in", f"{node.name} out"
    last = ranks[node.input[0]] - 1
    yield helper.make_node("Transpose", node.input[:1], copy.input[:1], perm=[0, last, *range(1, last)])
    yield copy
    yield helper.make_node("Transpose", copy.output[:1], node.output[:1], perm=[0, *range(2, last + 1), 1])


def worst_nmse(got: Mapping[str, Data], want: Mapping[str, Data]) -> float:
    """Where both are finite. 1 for an output of another shape, or one that should be all zeros."""
    found = [0.0]
    for name, wanted in want.items():
        if wanted.shape != got[name].shape:
            return 1.0
        finite = np.isfinite(wanted) & np.isfinite(got[name])
        exact = wanted[finite].astype(np.float64)
        if exact.size:
            nmse = Sums.of(exact, got[name][finite] - exact).nmse
            found.append(1.0 if nmse is None else nmse)
    return max(found)
