"""Walks nested lists, tuples and dicts of arrays."""

import copy
from collections.abc import Callable
from typing import Any

_BRANCHES = (list, tuple, dict)


def map_leaves(convert: Callable[[Any], Any], tree: Any) -> Any:
    """The same containers, with each leaf converted."""
    if not isinstance(tree, _BRANCHES):
        return convert(tree)
    if isinstance(tree, dict):
        # A copy keeps the type and its attributes, such as the metadata of a model's state.
        result = copy.copy(tree)
        result.update({key: _at(key, map_leaves, convert, branch) for key, branch in tree.items()})
        return result
    branches = [_at(index, map_leaves, convert, branch) for index, branch in enumerate(tree)]
    if isinstance(tree, list):
        return branches
    return tree._make(branches) if hasattr(tree, "_make") else tuple(branches)


def visit_pairs(visit: Callable[[Any, Any], None], dst: Any, src: Any) -> None:
    """Visits each leaf of `dst` with what `src` has in the same place."""
    if not isinstance(dst, _BRANCHES):
        return visit(dst, src)
    if not isinstance(src, dict if isinstance(dst, dict) else (list, tuple)):
        raise TypeError(f"the destination is a {type(dst).__name__}, and the source is a {type(src).__name__}")
    if isinstance(dst, dict):
        if unpaired := dst.keys() ^ src.keys():  # type: ignore[union-attr]
            raise ValueError(f"only one of the destination and the source has {sorted(unpaired, key=repr)}")
    elif len(dst) != len(src):
        raise ValueError(f"the destination has {len(dst)} members, and the source has {len(src)}")
    for key in dst if isinstance(dst, dict) else range(len(dst)):
        _at(key, visit_pairs, visit, dst[key], src[key])


def _at(key: object, walk: Callable[..., Any], *arguments: Any) -> Any:
    """Walks one member, and names it in any exception."""
    try:
        return walk(*arguments)
    except Exception as error:
        error.add_note(f"in the member {key!r}")
        raise
