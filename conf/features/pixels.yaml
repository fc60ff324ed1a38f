# Raw pixels. A null size keeps the images' own, up to 32 px.
kind: pixels
backbone: null
size: null
