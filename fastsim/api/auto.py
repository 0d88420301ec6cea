"""Searches whose `max_distance` is `"auto"`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..traverse import cut
from ..traverse.query import Query, Rule, usual_exclusion
from .results import Matches

_SHOWN_BEYOND = 50  # the fewest picks past the cut that a plot gets


def cut_at_gaps(
    run: Callable[[dict[int, Rule]], dict[int, Matches]],
    queries: Sequence[Query],
    rules: Sequence[Rule],
    background: Callable[[int], cut.Background],
) -> list[Matches]:
    """Each query's matches. `run` searches for the queries whose positions it is given.

    The gap is sought at the usual exclusion. A shorter one would fill it with the matches' own
    flanks, and a longer one might leave no background between them.
    """
    results, again = {}, {}
    wanted = {
        at: Rule(cut.SURVEYED, math.inf, usual_exclusion(query.length))
        for at, query in enumerate(queries)
    }
    while wanted:
        for at, picks in run(wanted).items():
            surveyed, rule = wanted.pop(at), rules[at]
            if not len(picks):
                results[at] = replace(picks, max_distance=None)
                continue
            survey = cut.Survey(picks.distance, background(at), queries[at].measure.least)
            limit = survey.cut(surveyed.exclusion)
            if len(picks) == surveyed.k and not survey.has_reached_background():
                wanted[at] = surveyed._replace(k=8 * len(picks))
                continue
            if limit is None:
                limit, count = float(picks.distance[0]), 1
            else:
                count = int(np.count_nonzero(picks.distance.astype(float) <= limit))
                if rule.exclusion != surveyed.exclusion:
                    again[at] = Rule(rule.k, limit, rule.exclusion)
            results[at] = replace(picks[np.arange(count)[: rule.k]], max_distance=limit)
            if len(results[at]) == count:
                beyond = picks.distance[count:][: max(count, _SHOWN_BEYOND)].copy()
                results[at] = replace(results[at], _beyond=beyond)
    for at, found in (run(again) if again else {}).items():
        results[at] = replace(found, _beyond=results[at]._beyond)
    return [results[at] for at in range(len(queries))]
