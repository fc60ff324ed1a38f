# Frozen DINOv2-S, 384 values.
kind: timm
backbone: vit_small_patch14_dinov2.lvd142m
size: 112
