"""SMILES parsing with RDKit, into single molecules or into one array-based graph per batch.

The graph allows vectorised features. RDKit's fingerprints and descriptors process one molecule per
call, which is many times slower.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdMolDescriptors as descriptors
from rdkit.Chem.Descriptors import MolWt  # type: ignore[attr-defined]

# RDKit stops at a space or non-ASCII character, and would parse "C is for caffeine" as methane.
_SMILES_PATTERN = re.compile(r"[!-~]{1,5000}")
# The omitted sanitisation steps reject no molecule, and no feature uses their results.
_SANITIZE_FLAGS = (
    Chem.SANITIZE_ALL
    ^ Chem.SANITIZE_SETCONJUGATION
    ^ Chem.SANITIZE_SETHYBRIDIZATION
    ^ Chem.SANITIZE_CLEANUPCHIRALITY
    ^ Chem.SANITIZE_CLEANUPATROPISOMERS
)
_PROPERTY_FUNCTIONS = (
    descriptors.CalcExactMolWt,
    descriptors.CalcTPSA,
    descriptors.CalcNumRings,
    descriptors.CalcNumAromaticRings,
    descriptors.CalcNumSaturatedHeterocycles,
    descriptors.CalcNumAliphaticCarbocycles,
)


def parse_smiles(smiles: str) -> Chem.Mol | None:
    """Return the molecule, or None if invalid. No stereochemistry is assigned; [H] is kept."""
    if not _SMILES_PATTERN.fullmatch(smiles):
        return None
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles, sanitize=False)
        if molecule is None or Chem.SanitizeMol(molecule, _SANITIZE_FLAGS, catchErrors=True):
            return None
    return molecule


def compute_molar_mass(smiles: str) -> float:
    """Return the molar mass in g/mol, or NaN for an invalid SMILES."""
    molecule = parse_smiles(smiles)
    return MolWt(molecule) if molecule else np.nan


def canonicalize_smiles(smiles: str) -> str:
    """Return the canonical SMILES of a valid molecule, without stereochemistry."""
    molecule = Chem.RemoveAllHs(Chem.MolFromSmiles(smiles, sanitize=False))
    return Chem.MolToSmiles(molecule, isomericSmiles=False)


@dataclass(frozen=True)
class MoleculeGraph:
    """Heavy atoms, with hydrogen counts, and their bonds, each listed in both directions."""

    # Per input SMILES.
    is_valid: np.ndarray
    # Per valid molecule: mass, polar surface area and four ring counts.
    properties: np.ndarray
    # Per atom. `degree` includes hydrogens.
    molecule_index: np.ndarray
    element: np.ndarray
    degree: np.ndarray
    hydrogen_count: np.ndarray
    charge: np.ndarray
    in_ring: np.ndarray
    # Per bond. An aromatic bond has order 1.5.
    bond_start: np.ndarray
    bond_end: np.ndarray
    bond_order: np.ndarray

    def count_neighbours(self, atom_mask: np.ndarray) -> np.ndarray:
        """Return each atom's number of neighbours for which `atom_mask` is true."""
        return np.bincount(self.bond_start, atom_mask[self.bond_end], len(self.element))

    def has_bond(self, order: float) -> np.ndarray:
        return np.bincount(self.bond_start, self.bond_order == order, len(self.element)) > 0

    def sum_by_molecule(self, values: np.ndarray) -> np.ndarray:
        """Sum the per-atom `values` within each molecule."""
        return np.bincount(self.molecule_index, values, len(self.properties))


def build_graph(smiles: Iterable[str]) -> MoleculeGraph:
    is_valid, properties, atom_counts, bond_counts = [], [], [], []
    bond_indices, bond_orders = [np.empty(0, int)], [np.empty(0)]
    # Per-atom RDKit calls are slow, so query one atom per connectivity invariant.
    atom_invariants: list[int] = []
    attributes_by_invariant: dict[int, tuple[int, ...]] = {}
    for molecule in map(parse_smiles, smiles):
        is_valid.append(molecule is not None)
        if molecule is None:
            continue
        invariants = descriptors.GetConnectivityInvariants(molecule)
        for invariant in set(invariants).difference(attributes_by_invariant):
            atom = molecule.GetAtomWithIdx(invariants.index(invariant))
            attributes_by_invariant[invariant] = (
                atom.GetAtomicNum(),
                atom.GetTotalDegree(),
                atom.GetTotalNumHs(includeNeighbors=True),
                atom.GetFormalCharge(),
                atom.IsInRing(),
            )
        adjacency = Chem.GetAdjacencyMatrix(molecule, useBO=True).ravel()
        (nonzero_indices,) = (adjacency > 0).nonzero()
        atom_invariants += invariants
        atom_counts.append(len(invariants))
        bond_indices.append(nonzero_indices)
        bond_orders.append(adjacency[nonzero_indices])
        bond_counts.append(len(nonzero_indices))
        properties.append([compute_property(molecule) for compute_property in _PROPERTY_FUNCTIONS])

    unique_invariants, inverse = np.unique(atom_invariants, return_inverse=True)
    unique_attributes = [attributes_by_invariant[invariant] for invariant in unique_invariants]
    attributes = np.array(unique_attributes, int).reshape(-1, 5)[inverse]
    sizes = np.array(atom_counts, int)
    endpoints = np.array(np.divmod(np.concatenate(bond_indices), sizes.repeat(bond_counts)))
    endpoints += (sizes.cumsum() - sizes).repeat(bond_counts)
    is_heavy = attributes[:, 0] != 1
    is_heavy_bond = is_heavy[endpoints].all(axis=0)
    bond_start, bond_end = (is_heavy.cumsum() - 1)[endpoints[:, is_heavy_bond]]
    element, degree, hydrogen_count, charge, in_ring = np.ascontiguousarray(attributes[is_heavy].T)
    return MoleculeGraph(
        np.array(is_valid, bool),
        np.reshape(properties, (-1, len(_PROPERTY_FUNCTIONS))),
        np.arange(len(sizes)).repeat(sizes)[is_heavy],
        element,
        degree,
        hydrogen_count,
        charge,
        in_ring > 0,
        bond_start,
        bond_end,
        np.concatenate(bond_orders)[is_heavy_bond],
    )
