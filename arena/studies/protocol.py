"""A study's protocol: a paragraph for a paper, and the settings that repeat the study."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import jinja2

from ...players.store.specs import Spec
from ...pong_env.flight import MODELLED_RULES
from ...pong_env.rules import Rules
from ...utils.aids import CAVEAT, in_words
from .groups import Group, Meetings, span
from .sampler import Tuner
from .verdict import listed


def against_in_words(against: Sequence[str], rules: Sequence[Rules]) -> str:
    """Name the opponents, and say so if one that works from the rules does not know them."""
    is_misleading = any(own.changed_beyond(MODELLED_RULES) for own in rules)
    misled = ("planner", "master") if is_misleading else ()
    return listed(
        f"{name} (which {CAVEAT})" if Spec.parse(name).name in misled else name for name in against
    )


def protocol_of(
    groups: Sequence[Group], opponents: str, meetings: Meetings, tunings: Mapping[str, Tuner]
) -> str:
    def by_row(words: Callable[[Group], str]) -> str:
        """Return what holds for all the rows, or else each thing with the names of its rows."""
        names = defaultdict(list)
        for group in groups:
            names[" ".join(words(group).split())].append(group.name)
        if len(names) == 1:
            return next(iter(names))
        return "; ".join(f"{text} ({listed(own)})" for text, own in names.items())

    rows = [group.row.settings.items() for group in groups]
    shared = {key: text for key, text in rows[0] if all((key, text) in own for own in rows)}
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent))
    templates.filters |= {"listed": listed, "span": span, "version": version}
    text = templates.get_template("protocol.jinja").render(
        groups=groups,
        scoring=groups[0].scoring,
        opponents=opponents,
        meetings=meetings,
        tunings=tunings,
        shared=shared,
        aids=in_words({group.name: group.aids for group in groups}),
        stages=[stage for group in groups for run in group.runs for stage in run.made_from],
        by_row=by_row,
    )
    paragraphs = (" ".join(paragraph.split()) for paragraph in text.split("<paragraph>"))
    return "\n\n".join(filter(None, paragraphs))
