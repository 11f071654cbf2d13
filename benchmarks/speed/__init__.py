"""What the product costs beside a bare count, and beside other ways to the same counts."""
