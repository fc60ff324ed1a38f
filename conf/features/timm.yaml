# Any frozen timm model, or torchvision/NAME.
kind: timm
backbone: ???
size: 224
