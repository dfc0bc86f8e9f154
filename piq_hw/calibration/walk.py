"""Quantize a checkpoint's tensors in their order, holding half a block at a time."""

from collections.abc import Iterator

from piq_hw.calibration.streams import Step, Streams
from piq_hw.inference.arithmetic import Tensor
from piq_hw.inference.transformer import Transformer
from piq_hw.quantizers.folding import fold_gain
from piq_hw.quantizers.groups import GroupQuantizer, Tensors
from piq_hw.quantizers.plan import Group, Plan


def quantized_tensors(
    plan: Plan, quantizer: GroupQuantizer, streams: Streams | None
) -> Iterator[Tensor]:
    """One for each of the plan's specs. Without `streams`, nothing is calibrated."""
    staged = {name for group in plan.groups.values() for name in _touched(group, quantizer)}
    stages, ready = _stages(plan, quantizer, streams), Tensors()
    for spec in plan.specs:
        if spec.name in staged and spec.name not in ready:
            ready |= next(stages)
        yield ready.pop(spec.name) if spec.name in staged else quantizer.weights[spec.name].read()


def _stages(plan: Plan, quantizer: GroupQuantizer, streams: Streams | None) -> Iterator[Tensors]:
    model, groups = quantizer.architecture, iter(plan.groups.values())
    steps = (
        _step(half, layer)
        for layer in range(model.layers if model else 0)
        for half in ("attention", "feed_forward")
    )
    for group in groups:
        if streams and group.role == "head":
            yield streams.quantize_head(group)
        elif model is None or group.role != "block":
            yield quantizer.quantize(group)
        else:
            half = (group, next(groups))  # One reads the residual stream, and one adds to it.
            touched = {
                name: quantizer.weights[name] for g in half for name in _touched(g, quantizer)
            }
            tensors = Tensors({name: w.read() for name, w in touched.items() if len(w.shape) == 1})
            if streams:
                tensors |= streams.quantize_half(next(steps), *half)
            else:
                tensors |= quantizer.quantize(half[0]) | quantizer.quantize(half[1])
            for folded in filter(lambda each: each.folded, half):
                fold_gain(model, folded, tensors)
            yield tensors


def _step(half: str, layer: int) -> Step:
    run = Transformer.attention if half == "attention" else Transformer.feed_forward
    return lambda model, state: run(model, layer, state)


def _touched(group: Group, quantizer: GroupQuantizer) -> list[str]:
    """The tensors that quantizing a group may change."""
    if quantizer.architecture is None:
        return group.names
    owners = [*group.names, *([group.maker.name] if group.folded and group.maker else [])]
    names = (name for owner in owners for name in (owner, f"{owner}.bias"))
    return [name for name in names if name in quantizer.weights]
