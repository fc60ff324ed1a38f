"""Networks, weighting rules, the meta step and the one LightningModule."""
