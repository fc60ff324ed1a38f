# Raw pixels. The default size keeps the images' own, up to 32 px.
kind: pixels
