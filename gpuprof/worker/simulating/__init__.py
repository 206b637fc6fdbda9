"""The simulator at work on a case: as its device, as its sanitizer, and as its debugger."""
