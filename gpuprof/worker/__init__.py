"""The process that may crash or hang: it holds the device, loads cases, and judges what they write."""
