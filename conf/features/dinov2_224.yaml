# Frozen DINOv2-S at twice the resolution and four times the cost.
kind: timm
backbone: vit_small_patch14_dinov2.lvd142m
size: 224
