"""Another machine, reached through ssh. The user's is the *desk*, and the engine on the other is the *station*."""
