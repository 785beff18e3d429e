from collections import Counter

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

from stimuli.food.compounds.features import compute_features, count_morgan_environments
from stimuli.food.compounds.molecules import (
    build_graph,
    canonicalize_smiles,
    compute_molar_mass,
    parse_smiles,
)

MOLECULES = {
    "caffeine": "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "glucose": "OC[C@H]1O[C@@H](O)[C@H](O)[C@@H](O)[C@@H]1O",
    "aspartame": "COC(=O)[C@H](Cc1ccccc1)NC(=O)[C@@H](N)CC(=O)O",
    "sodium saccharin": "O=C1[N-]S(=O)(=O)c2ccccc12.[Na+]",
    "indole": "c1ccc2[nH]ccc2c1",
    "nitrochlorobenzene": "O=N(=O)c1ccccc1Cl",
    "citral": "CC(C)=CCC/C(C)=C/C=O",
}


def compute_dense_features(smiles):
    return compute_features(build_graph(smiles)).toarray()


@pytest.mark.parametrize("smiles", MOLECULES.values(), ids=MOLECULES)
def test_features_are_invariant_to_smiles_form(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    spellings = [
        *Chem.MolToRandomSmilesVect(molecule, 5, randomSeed=1),
        Chem.MolToSmiles(molecule, kekuleSmiles=True),
        Chem.MolToSmiles(molecule, isomericSmiles=False),
        Chem.MolToSmiles(Chem.AddHs(molecule)),
    ]
    np.testing.assert_allclose(
        compute_dense_features(spellings),
        compute_dense_features([smiles] * len(spellings)),
        rtol=1e-6,
    )
    assert set(map(canonicalize_smiles, spellings)) == {
        Chem.MolToSmiles(molecule, isomericSmiles=False)
    }
    assert list(map(compute_molar_mass, spellings)) == pytest.approx(
        [compute_molar_mass(smiles)] * len(spellings)
    )


def test_features_are_independent_of_batch():
    smiles = ["O", "[H][H]", *MOLECULES.values(), "[Fe]"]
    batched_features = compute_dense_features(["C1CC", *smiles[:3], "", *smiles[3:]])
    np.testing.assert_array_equal(
        batched_features, np.vstack([compute_dense_features([text]) for text in smiles])
    )
    assert np.isfinite(batched_features).all()
    assert compute_dense_features(["C1CC"]).shape == (0, batched_features.shape[1])


def test_morgan_counts_match_rdkit():
    """The hash functions differ, so compare environments by their counts per molecule."""
    smiles = [text for text in MOLECULES.values() if "." not in text]
    generator = GetMorganGenerator(radius=2, includeRedundantEnvironments=True)
    rdkit_counts = [
        generator.GetSparseCountFingerprint(Chem.MolFromSmiles(text)) for text in smiles
    ]
    keys = {key for counts in rdkit_counts for key in counts.GetNonzeroElements()}
    rdkit_counts = [counts.GetNonzeroElements() for counts in rdkit_counts]
    expected = Counter(tuple(counts.get(key, 0) for counts in rdkit_counts) for key in keys)

    graph = build_graph(smiles)
    invariants = graph.element, graph.degree, graph.hydrogen_count, graph.charge, graph.in_ring
    actual_counts = count_morgan_environments(graph, invariants, 2 * graph.bond_order, 2**24)
    assert (
        Counter(map(tuple, actual_counts[:, np.unique(actual_counts.indices)].toarray().T))
        == expected
    )


@pytest.mark.parametrize("smiles", ["c1cccc1", "C(C)(C)(C)(C)C", "C(", "cC", "C=[H]", "C C"])
def test_parse_smiles_rejects_invalid_molecules(smiles):
    assert parse_smiles(smiles) is None
