from dataclasses import replace
from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.sources.cifar100 import load_cifar100
from metahash_bench.errors import InputError
from metahash_bench.registry import register_source

SUPERCLASSES = {
    "aquatic_mammals": "beaver dolphin otter seal whale",
    "fish": "aquarium_fish flatfish ray shark trout",
    "flowers": "orchid poppy rose sunflower tulip",
    "food_containers": "bottle bowl can cup plate",
    "fruit_and_vegetables": "apple mushroom orange pear sweet_pepper",
    "household_electrical_devices": "clock keyboard lamp telephone television",
    "household_furniture": "bed chair couch table wardrobe",
    "insects": "bee beetle butterfly caterpillar cockroach",
    "large_carnivores": "bear leopard lion tiger wolf",
    "large_man-made_outdoor_things": "bridge castle house road skyscraper",
    "large_natural_outdoor_scenes": "cloud forest mountain plain sea",
    "large_omnivores_and_herbivores": "camel cattle chimpanzee elephant kangaroo",
    "medium_mammals": "fox porcupine possum raccoon skunk",
    "non-insect_invertebrates": "crab lobster snail spider worm",
    "people": "baby boy girl man woman",
    "reptiles": "crocodile dinosaur lizard snake turtle",
    "small_mammals": "hamster mouse rabbit shrew squirrel",
    "trees": "maple_tree oak_tree palm_tree pine_tree willow_tree",
    "vehicles_1": "bicycle bus motorcycle pickup_truck train",
    "vehicles_2": "lawn_mower rocket streetcar tank tractor",
}


@register_source("cifar100_coarse")
def load_cifar100_coarse(path: Path | None = None, download: bool = True) -> Dataset:
    """CIFAR-100 labelled with its 20 superclasses."""
    dataset = load_cifar100(path, download)  # the rows keep their order, so both share their features
    numbers = {name: number for number, names in enumerate(SUPERCLASSES.values()) for name in names.split()}
    if unknown := [name for name in dataset.class_names if name not in numbers]:
        raise InputError(f"{unknown[0]!r} is not a CIFAR-100 class, so it has no superclass")
    coarse = np.array([numbers[name] for name in dataset.class_names], np.int64)
    return replace(
        dataset, name="cifar100_coarse", labels=coarse[dataset.labels], class_names=list(SUPERCLASSES)
    )
