"""The light model's features: Morgan counts of three kinds, and counts of functional groups."""

import numpy as np
from scipy import sparse

from stimuli.food.compounds.molecules import MoleculeGraph

# Stored in the model file. Increment it whenever a feature changes.
FEATURES_VERSION = 2

_HALOGENS = (9, 17, 35, 53)
_RADIUS = 2


def compute_features(graph: MoleculeGraph) -> sparse.csr_matrix:
    """Return the feature matrix, with a row per valid molecule."""
    not_carbon = graph.element != 6
    family = np.where(np.isin(graph.element, _HALOGENS), _HALOGENS[0], graph.element)
    exact_keys = graph.element, graph.degree, graph.hydrogen_count, graph.charge, graph.in_ring
    role_keys = family, not_carbon & (graph.hydrogen_count > 0), graph.has_bond(1.5)
    shape_keys = not_carbon, graph.in_ring
    group_counts = np.column_stack(list(map(graph.sum_by_molecule, _match_atom_groups(graph))))
    atom_count = np.maximum(graph.sum_by_molecule(np.ones(len(family))), 1)[:, None]
    totals = [graph.properties, atom_count, group_counts]
    densities = [graph.properties[:, :2] / atom_count, group_counts / atom_count]
    blocks = [
        count_morgan_environments(graph, exact_keys, 2 * graph.bond_order, 2048),
        count_morgan_environments(graph, role_keys, 2 * graph.bond_order, 1024),
        count_morgan_environments(graph, shape_keys, np.zeros(len(graph.bond_order)), 512),
        sparse.csr_matrix(np.hstack(totals + densities, dtype=np.float32)),
    ]
    return sparse.hstack(blocks, format="csr")


def count_morgan_environments(
    graph: MoleculeGraph, invariants: tuple[np.ndarray, ...], bond_labels: np.ndarray, width: int
) -> sparse.csr_matrix:
    """Count atom neighbourhoods of radius 0 to _RADIUS, hashed into `width` columns.

    `invariants` and `bond_labels` are the integer values that distinguish atoms and bonds.
    """
    labels = np.zeros(len(graph.element), np.uint64)
    for invariant in invariants:
        labels = _hash_integers(labels + invariant.astype(np.uint64))
    labels_by_radius = [labels]
    for _ in range(_RADIUS):
        sums = labels_by_radius[-1].copy()
        neighbour_labels = _hash_integers(sums[graph.bond_end] + bond_labels.astype(np.uint64))
        np.add.at(sums, graph.bond_start, neighbour_labels)
        labels_by_radius.append(_hash_integers(sums))
    rows = np.tile(graph.molecule_index, len(labels_by_radius))
    columns = (np.concatenate(labels_by_radius) % width).astype(int)
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_matrix((ones, (rows, columns)), (len(graph.properties), width))


def _hash_integers(numbers: np.ndarray) -> np.ndarray:
    """Apply SplitMix64, which is platform-independent."""
    numbers = numbers + 0x9E3779B97F4A7C15
    numbers = (numbers ^ (numbers >> 30)) * 0xBF58476D1CE4E5B9
    numbers = (numbers ^ (numbers >> 27)) * 0x94D049BB133111EB
    return numbers ^ (numbers >> 31)


def _match_atom_groups(graph: MoleculeGraph) -> list[np.ndarray]:
    """Return a per-atom mask or count for each functional group or atom type."""

    def has_neighbour(atom_mask: np.ndarray) -> np.ndarray:
        return graph.count_neighbours(atom_mask) > 0

    carbon, nitrogen, oxygen, phosphorus, sulphur = (
        graph.element == number for number in (6, 7, 8, 15, 16)
    )
    ring, aromatic, double = graph.in_ring, graph.has_bond(1.5), graph.has_bond(2)
    heavy_degree = graph.degree - graph.hydrogen_count
    hetero_degree = graph.count_neighbours(~carbon)
    saturated = carbon & (graph.degree == 4)
    carbonyl = carbon & has_neighbour(oxygen & double)
    hydroxyl, ether = oxygen & (graph.hydrogen_count > 0), oxygen & (heavy_degree == 2)
    amine = nitrogen & (graph.degree == 3) & ~aromatic
    amine &= ~has_neighbour(carbonyl | aromatic | sulphur)
    return [
        *(carbon, nitrogen, oxygen, sulphur, phosphorus, np.isin(graph.element, _HALOGENS)),
        *(~carbon, graph.hydrogen_count, graph.hydrogen_count * ~carbon),
        *(ring, aromatic, nitrogen & ring, oxygen & ring, nitrogen & aromatic),
        *(nitrogen & (graph.hydrogen_count > 0), hydroxyl, oxygen & double, ether, saturated),
        *(carbon & (hetero_degree == 0) & mask for mask in (~aromatic, aromatic)),
        *(carbon & (hetero_degree == 1), carbon & (hetero_degree > 1), carbon & double & ~carbonyl),
        # Acids, phenols and alcohols; then amides, amines and esters.
        *(hydroxyl & has_neighbour(mask) for mask in (carbonyl, aromatic, saturated)),
        *(nitrogen & has_neighbour(carbonyl), amine, ether & has_neighbour(carbonyl)),
        *(graph.charge > 0, graph.charge < 0, heavy_degree == 0, heavy_degree == 1),
        *(mask & (heavy_degree == count) for mask in (~ring, ring) for count in (2, 3, 4)),
    ]
