"""Quantitative Input Influence (QII), group rates, proxies and policy."""
