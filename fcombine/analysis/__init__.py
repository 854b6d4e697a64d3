"""Oracles, regret, certificates, regimes and significance."""
