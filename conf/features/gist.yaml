# GIST-512. The default size keeps the images' own, from 32 to 128 px.
kind: gist
