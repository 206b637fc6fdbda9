"""Hooks a page's WebGPU calls, through Chrome's DevTools protocol."""
