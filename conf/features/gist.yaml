# GIST-512. A null size keeps the images' own, from 32 to 128 px.
kind: gist
backbone: null
size: null
