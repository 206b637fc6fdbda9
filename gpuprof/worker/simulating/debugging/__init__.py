"""The debugger: it plays as little of a case as a query needs."""
