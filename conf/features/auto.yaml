# The data set's own features if it has any, else DINOv2-S at 112 px.
kind: auto
