# Frozen ImageNet ResNet-50, 2,048 values.
kind: timm
backbone: resnet50.a1_in1k
size: 224
