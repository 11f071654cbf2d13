"""The settings file that `init` prints: a tool's recipe, or a proposal for any other table."""
