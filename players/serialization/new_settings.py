"""Letting changed settings reach the state that a user's `build` made from them.

A save holds everything, such as the rate of an optimizer that `build` made from `settings.lr`, so
loading it would undo a fork's new `lr`. The player is therefore built with the old settings and
with the new. Wherever those two differ, a setting is at work.
"""

from typing import Any

from ...utils.notes import note
from ...utils.storage.saved_parts import same


def with_new_settings(saved: Any, old: Any, new: Any, place: str = "") -> Any:
    """Return the `saved` tree, changed wherever the trees built with `old` and `new` differ.

    What has been learnt since it was built keeps its saved value, with a note.
    """
    if same(old, new):
        return saved
    if same(saved, old) or all(isinstance(one, int | float | str | None) for one in (old, new)):
        return new
    if all(isinstance(one, dict) for one in (saved, old, new)) and "$generator" not in saved:
        return {
            key: with_new_settings(part, old[key], new[key], place or key)
            if key in old and key in new
            else part
            for key, part in saved.items()
        }
    if all(isinstance(one, list) for one in (saved, old, new)) and len(old) == len(new):
        if same(saved[:1], ["lr"]) and isinstance(old[1], float) and old[1]:
            return ["lr", saved[1] / old[1] * new[1]]  # a scheduler keeps its place in the decay
        known = zip(saved, old, new, strict=False)
        return [with_new_settings(*three, place) for three in known] + saved[len(old) :]
    note(
        f"self.{place} has been learnt, so it keeps its saved value. The new settings would have "
        "built it otherwise."
    )
    return saved
