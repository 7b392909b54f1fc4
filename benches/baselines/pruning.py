"""Pruning on plain lists. With `Fraction` risks every comparison is exact."""

import heapq
from fractions import Fraction


def list_preorder(left, right, is_split=lambda node: True):
    order, stack = [], [0]
    while stack:
        node = stack.pop()
        order.append(node)
        if left[node] >= 0 and is_split(node):
            stack += [right[node], left[node]]
    return order


def prune_at_alpha(left, right, risk, alpha):
    """Return the optimal subtree for `alpha` as (original node indices, left, right, risk)."""
    cost, is_split = [value + alpha for value in risk], [False] * len(risk)
    for node in reversed(list_preorder(left, right)):
        if left[node] >= 0 and (subtree_cost := cost[left[node]] + cost[right[node]]) < cost[node]:
            cost[node], is_split[node] = subtree_cost, True
    kept = list_preorder(left, right, is_split.__getitem__)
    new_index = {node: index for index, node in enumerate(kept)}
    new_left = [new_index[left[node]] if is_split[node] else -1 for node in kept]
    new_right = [new_index[right[node]] if is_split[node] else -1 for node in kept]
    return kept, new_left, new_right, [risk[node] for node in kept]


def compute_path(left, right, risk):
    """Return the (alpha, n_leaves, risk) entries of the path, by merging heaps bottom-up."""
    heaps = {}
    for node in reversed(list_preorder(left, right)):
        if left[node] < 0:
            heaps[node] = []
            continue
        smaller, heap = sorted([heaps.pop(left[node]), heaps.pop(right[node])], key=len)
        for collapse in smaller:
            heapq.heappush(heap, collapse)
        risk_increase, n_removed = risk[node] - risk[left[node]] - risk[right[node]], 1
        while heap and -heap[0][0] >= risk_increase / n_removed:
            _, next_increase, next_n_removed = heapq.heappop(heap)
            risk_increase, n_removed = risk_increase + next_increase, n_removed + next_n_removed
        heapq.heappush(heap, (-risk_increase / n_removed, risk_increase, n_removed))
        heaps[node] = heap
    leaves = [node for node, child in enumerate(left) if child < 0]
    entries = [(0, len(leaves), sum(risk[leaf] for leaf in leaves))]
    for negative_alpha, risk_increase, n_removed in sorted(heaps[0], reverse=True):
        alpha, n_leaves, total = entries[-1]
        if -negative_alpha <= alpha:
            entries.pop()
        entries.append((max(alpha, -negative_alpha), n_leaves - n_removed, total + risk_increase))
    return entries


def compute_frontier(left, right, risk):
    """Return the minimum risk with at most 1, 2, … leaves."""
    tables = {}
    for node in reversed(list_preorder(left, right)):
        table = [risk[node]]
        if left[node] >= 0:
            left_table, right_table = tables.pop(left[node]), tables.pop(right[node])
            table += [risk[node]] * (len(left_table) + len(right_table) - 1)
            for i, a in enumerate(left_table):
                for k, b in enumerate(right_table, i + 1):
                    if a + b < table[k]:
                        table[k] = a + b
        tables[node] = table
    return tables[0]


def enumerate_prunings(left, right, risk, node=0):
    """Return every pruning as (risk, n_leaves, left leaf counts, nodes), the tie-breaking order."""
    prunings = [(Fraction(risk[node]), 1, (), (node,))]
    if left[node] >= 0:
        right_prunings = enumerate_prunings(left, right, risk, right[node])
        for a in enumerate_prunings(left, right, risk, left[node]):
            prunings += [
                (a[0] + b[0], a[1] + b[1], (a[1], *a[2], *b[2]), (node, *a[3], *b[3]))
                for b in right_prunings
            ]
    return prunings
