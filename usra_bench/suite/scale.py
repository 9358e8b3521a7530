"""A suite's `scale`: overrides for all of its methods, and the words in which a table owns up to them."""

from collections.abc import Iterator, Sequence
from typing import Any

from usra_bench.errors import KeyPath
from usra_bench.suite.grids import in_words
from usra_bench.suite.merging import is_null, merge
from usra_bench.suite.method import Method

FULL_FRAMES = 2_000_000
"""The budget of the USRA paper, and of DMControl-GB on most tasks."""

# What a method may lack, and the keys that make an override of it a whole definition.
_OPTIONAL = {"stem": {"type"}, "neck": {"type"}, "augmentation": {"type"}, "adapt": {"loss"}}
_NAMED = {"losses": {"type"}, "updates": {"minimize", "average"}}
_SIZES = (("image_size",), ("batch_size",))
_WORDS: dict[KeyPath, str] = {
    ("image_size",): "{} px images",
    ("batch_size",): "batch {}",
    ("n_step",): "{}-step returns",
    ("environments",): "{} environments",
    ("random_agent_steps",): "{} random agent steps",
    ("agent_steps_per_update",): "one update per {} agent steps",
    ("phases", "pretrain", "updates"): "{} pretraining updates",
}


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
    pretrain = _at(scale, ("phases", "pretrain"))
    if isinstance(pretrain, dict) and "run" not in pretrain:
        updates = _at(method, ("phases", "pretrain", "updates"))
        if is_null(updates) or not updates:
            keys.add(("phases", "pretrain"))
    return keys


def describe(
    scale: dict[str, Any], frames: int, methods: Sequence[tuple[Method, Method | None]]
) -> str | None:
    """How the methods, each paired with the one that it extends, fall short of the full configuration."""
    pairs = [(method.model_dump(), full.model_dump() if full else {}) for method, full in methods]

    def differs(key: KeyPath) -> list[bool]:
        return [_at(method, key) != _at(full, key) for method, full in pairs]

    # A size that every method overrides is a scale too. One that some do is an experiment.
    keys = [key for key in _SIZES if all(differs(key))] + [key for key in _leaves(scale) if any(differs(key))]
    phrases = [f"{frames:,} frames instead of {FULL_FRAMES:,}"] if frames < FULL_FRAMES else []
    for key in sorted(
        set(keys), key=lambda key: (list(Method.model_fields).index(str(key[0])), key[1:] != ("type",), key)
    ):
        values = [_at(method, key) for method, _ in pairs]
        words = " or ".join(dict.fromkeys(_shown(value) for value in values if value is not None)) or "none"
        name = " ".join(str(step).replace("_", " ") for step in key if step != "type")
        phrases.append(_WORDS[key].format(words) if key in _WORDS else f"{name} {words}")
    return ", ".join(phrases) or None


def _leaves(data: Any, key: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(data, dict):
        for name, value in data.items():
            yield from _leaves(value, (*key, name))
    else:
        yield key


def _at(data: Any, key: KeyPath) -> Any:
    for step in key:
        data = data.get(step) if isinstance(data, dict) else None
    return data


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return "/".join(map(_shown, value))
    if isinstance(value, dict) and "type" in value:
        return value["type"]
    return f"{value:,}" if type(value) is int else in_words(value)
