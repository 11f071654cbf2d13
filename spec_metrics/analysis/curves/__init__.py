"""AUC, ROC curves and thresholds."""
