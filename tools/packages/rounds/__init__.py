"""The calls, a module for each round. To add a round, add a module.

A round imports its packages under `suppress(ImportError)`, so that it can say what to install.
"""
