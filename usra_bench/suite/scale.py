"""A suite's `scale`: overrides for all of its methods."""

from typing import Any

from usra_bench.errors import KeyPath
from usra_bench.suite.merging import is_null, merge

# What a method may lack, and the keys that make an override of it a whole definition.
_OPTIONAL = {"stem": {"type"}, "neck": {"type"}, "augmentation": {"type"}, "adapt": {"loss"}}
_NAMED = {"losses": {"type"}, "updates": {"minimize", "average"}}


def scaled(method: dict[str, Any], scale: dict[str, Any]) -> dict[str, Any]:
    """`scale` may adjust a loss, a neck or pretraining that only some methods have. The rest stay without."""
    applicable = dict(scale)
    for *holder, name in absent(method, scale):
        if holder:
            applicable[holder[0]] = {key: v for key, v in applicable[holder[0]].items() if key != name}
        else:
            del applicable[name]
    return merge(method, applicable)


def absent(method: dict[str, Any], scale: dict[str, Any]) -> set[tuple[str, ...]]:
    """The keys at which `scale` adjusts something that `method` lacks."""

    def adjusts_nothing(holder: Any, name: str, change: Any, whole: set[str]) -> bool:
        is_adjustment = is_null(change) or (isinstance(change, dict) and not whole & change.keys())
        return is_adjustment and is_null(holder.get(name) if isinstance(holder, dict) else None)

    keys: set[tuple[str, ...]] = set()
    for slot, change in scale.items():
        if slot in _OPTIONAL and adjusts_nothing(method, slot, change, _OPTIONAL[slot]):
            keys.add((slot,))
        if slot == "render_margin" and not method.get(slot):
            keys.add((slot,))
        if slot in _NAMED and isinstance(change, dict):
            names = (
                name for name in change if adjusts_nothing(method.get(slot), name, change[name], _NAMED[slot])
            )
            keys.update((slot, name) for name in names)
    pretrain = at(scale, ("phases", "pretrain"))
    if isinstance(pretrain, dict) and "run" not in pretrain:
        updates = at(method, ("phases", "pretrain", "updates"))
        if is_null(updates) or not updates:
            keys.add(("phases", "pretrain"))
    return keys


def at(data: Any, key: KeyPath) -> Any:
    for step in key:
        data = data.get(step) if isinstance(data, dict) else None
    return data
