# Frozen ImageNet ResNet-18, 512 values.
kind: timm
backbone: resnet18.a1_in1k
size: 224
