"""Planning, drawing and checking an audit."""
