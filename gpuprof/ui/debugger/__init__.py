"""The debugger: what it holds, how it is asked, and the parts of its view."""
