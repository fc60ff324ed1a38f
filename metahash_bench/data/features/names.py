"""Short names of features, for titles and the names of runs."""

import re


def short_features(label: str) -> str:
    """Without the tag of the weights, as in "ResNet-18 64 px" for resnet18.a1_in1k@64."""
    label = re.sub(r"(\.[^@]*)?@(\d+)", r" \2 px", label)
    label = re.sub(r"^vit_(\w)[a-z]+_patch14_dinov2", lambda found: f"DINOv2-{found[1].upper()}", label)
    return re.sub(r"^resnet(\d+)", r"ResNet-\1", label).replace("gist", "GIST")
