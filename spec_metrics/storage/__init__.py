"""Reading sources and writing Delta: all knowledge of formats and commits."""
