# Frozen ImageNet ResNet-34, 512 values.
kind: timm
backbone: resnet34.a1_in1k
size: 224
