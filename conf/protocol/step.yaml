# Half of the classes stay whole; the others shrink by the ratio.
name: step
profile: step
