"""Snapshots of dispatches in; ordinary kernel folders out."""
