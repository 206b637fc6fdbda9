"""The engine thread, its worker process, and all that touches a device."""
