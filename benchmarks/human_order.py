"""Do CIFAR-10N's labels belong to the rows that get them? Arguments: a copy of CIFAR-10, and the labels.

If so, people's wrong labels agree with a classifier's more often than those for the neighbouring row do.
"""

import sys

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from metahash_bench.data.features import Extractor, cached_features
from metahash_bench.data.sources import load_dataset

if __name__ == "__main__":
    dataset = load_dataset("cifar10", path=sys.argv[1], human_labels=sys.argv[2])
    rows = np.flatnonzero(dataset.human_labels[-1] >= 0)
    rows = rows[np.argsort(dataset.labels[rows], kind="stable")]
    x, y = cached_features(dataset, Extractor("pixels", size=8))[rows], dataset.labels[rows]
    guess, given = LinearDiscriminantAnalysis().fit(x, y).predict(x), dataset.human_labels[-1, rows]
    agreeing = [int(((np.roll(given, shift) == guess) & (guess != y)).sum()) for shift in range(101)]
    print(f"{agreeing[0]} errors agree; with the rows shifted, {min(agreeing[1:])} to {max(agreeing[1:])}")
