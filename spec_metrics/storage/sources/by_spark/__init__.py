"""Files as Spark reads them, wherever they lie."""
